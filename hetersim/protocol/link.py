"""The server's link, shared max-min fairly and shared again at every event.

In each direction a flow is either *free*, at its device's own rate, or *held* to the common
`level`: (capacity − the free flows' rates) / the number held. All held flows advance together, by
the side's running total `served`, so an event touches only the flows that change sides.
"""

from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Ints, Row
from hetersim.fleet.channel import HORIZON_US, NEVER
from hetersim.fleet.fleet import ONLINE, Hardware
from hetersim.fleet.stages import DROPS_OUT, carry_on, goal, value_now
from hetersim.jit import inner_kernel
from hetersim.protocol.tree import empty_tree, least, put

_SIDE = np.dtype(
    [
        ("capacity", "f8"),
        ("level", "f8"),
        ("served", "f8"),  # the bits that a flow held all along would have moved
        ("clock_us", "i8"),
        ("free_rate", "f8"),
        ("free", "i8"),
        ("held", "i8"),
    ]
)
_FLOW = np.dtype(
    [
        ("state", "i8"),
        ("online", "i8"),
        ("rate", "f8"),  # the device's own
        ("change_us", "i8"),  # when that rate, or being online, next changes
        ("since_us", "i8"),
        ("since_served", "f8"),
    ]
)
_ABSENT, _FREE, _HELD = range(3)
_FASTEST_FREE, _SLOWEST_HELD, _FIRST_DONE = range(3)
_MARGIN = 1e-9  # keeps rounding from passing a flow back and forth for ever


class Link(NamedTuple):
    sides: Array
    """Down, then up."""
    flows: Array
    """By slot."""
    trees: Array
    """Three for each side."""


def idle_link(slots: int, down_mbps: float, up_mbps: float) -> Link:
    sides = np.zeros(2, _SIDE)
    sides["capacity"] = down_mbps, up_mbps
    return Link(sides, np.zeros(slots, _FLOW), np.tile(empty_tree(slots, np.inf), (2, 3, 1)))


@inner_kernel
def _after(now_us: int, bits: float, rate: float) -> int:
    taken_us = max(bits, 0.0) / rate if rate > 0 else np.inf
    return now_us + int(taken_us + 0.5) if taken_us < HORIZON_US else NEVER


@inner_kernel
def next_done(link: Link) -> tuple[int, int]:
    """When the next held flow finishes if nothing changes, and its side."""
    soonest_us, soonest = NEVER, 0
    for direction in range(2):
        side = link.sides[direction]
        if side.held:
            left = link.trees[direction, _FIRST_DONE, 1] - side.served
            done_us = _after(side.clock_us, left, side.level)
            if done_us < soonest_us:
                soonest_us, soonest = done_us, direction
    return soonest_us, soonest


@inner_kernel
def first_done(link: Link, direction: int) -> int:
    return least(link.trees[direction, _FIRST_DONE])


@inner_kernel
def _tick(side: Row, now_us: int) -> None:
    side.served = side.served + side.level * (now_us - side.clock_us) if side.held else 0.0
    side.clock_us = now_us


@inner_kernel
def leave(link: Link, task: Row, slot: int, now_us: int) -> float:
    """Take a flow off the link, credit it with what it moved, and give the rate that it had."""
    flow, direction = link.flows[slot], task.stage // 2
    if flow.state == _ABSENT:
        return 0.0
    side, trees = link.sides[direction], link.trees[direction]
    _tick(side, now_us)
    rate: float = flow.rate
    if flow.state == _HELD:
        rate, moved = side.level, side.served - flow.since_served
        side.held -= 1
        put(trees[_SLOWEST_HELD], slot, np.inf)
        put(trees[_FIRST_DONE], slot, np.inf)
    else:
        moved = rate * (now_us - flow.since_us)
        side.free -= 1
        side.free_rate = side.free_rate - rate if side.free else 0.0
        put(trees[_FASTEST_FREE], slot, np.inf)
    task.done[task.stage] = min(task.done[task.stage] + moved, goal(task, task.stage))
    task.busy_us[task.stage] += flow.online * (now_us - flow.since_us)
    flow.state = _ABSENT
    return rate


@inner_kernel
def _join(link: Link, timers: Ints, task: Row, slot: int, now_us: int, held: bool) -> None:
    flow, direction = link.flows[slot], task.stage // 2
    side, trees = link.sides[direction], link.trees[direction]
    _tick(side, now_us)
    left = goal(task, task.stage) - task.done[task.stage]
    flow.state, flow.since_us, flow.since_served = _HELD if held else _FREE, now_us, side.served
    task.end_us = flow.change_us
    if held:
        side.held += 1
        put(trees[_SLOWEST_HELD], slot, flow.rate)
        put(trees[_FIRST_DONE], slot, side.served + left)
    else:
        side.free += 1
        side.free_rate += flow.rate
        put(trees[_FASTEST_FREE], slot, -flow.rate)
        task.end_us = min(task.end_us, _after(now_us, left, flow.rate))
    put(timers, slot, task.end_us)


@inner_kernel
def _share(link: Link, timers: Ints, tasks: Array, direction: int, now_us: int) -> None:
    """Move flows until none is free above the level or held below it. Each move raises it."""
    side, trees = link.sides[direction], link.trees[direction]
    while True:
        spare, margin = side.capacity - side.free_rate, _MARGIN * side.capacity
        if side.free and -trees[_FASTEST_FREE, 1] * side.held > spare + margin:
            slot, held = least(trees[_FASTEST_FREE]), True
        elif side.held and trees[_SLOWEST_HELD, 1] * side.held < spare - margin:
            slot, held = least(trees[_SLOWEST_HELD]), False
        else:
            side.level = spare / max(side.held, 1)
            return
        leave(link, tasks[slot], slot, now_us)
        _join(link, timers, tasks[slot], slot, now_us, held)


@inner_kernel
def serve(
    hardware: Hardware,
    link: Link,
    timers: Ints,
    tasks: Array,
    slot: int,
    now_us: int,
    finished: bool,
) -> None:
    """Handle one flow's event: it begins, its own rate changes, it goes offline, or it ends."""
    task, flow = tasks[slot], link.flows[slot]
    stage, was_held = task.stage, flow.state == _HELD
    rate = leave(link, task, slot, now_us)
    online, offline_us = value_now(hardware, task, ONLINE, now_us)
    if finished or goal(task, stage) - task.done[stage] <= (0.5 + 1e-6) * rate:
        task.done[stage] = goal(task, stage)
        carry_on(hardware, task, stage + 1, now_us)
        put(timers, slot, task.end_us)
    elif not online and not hardware.pauses:
        task.fate, task.end_us = DROPS_OUT, now_us
        put(timers, slot, now_us)
    else:
        value, step_us = value_now(hardware, task, stage, now_us)
        flow.online, flow.rate = online != 0, task.rate[stage] * value * online
        flow.change_us = min(step_us, offline_us) if online else offline_us
        _join(link, timers, task, slot, now_us, was_held and flow.rate >= rate)
    _share(link, timers, tasks, stage // 2, now_us)

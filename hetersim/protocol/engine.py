"""The kernels behind `Tasks`. Each task has one timer, set for its next event."""

import numpy as np

from hetersim.arrays import Array, Ints, Row
from hetersim.fleet.channel import NEVER
from hetersim.fleet.costs import energy_j
from hetersim.fleet.fleet import Hardware
from hetersim.fleet.stages import ARRIVES, DROPS_OUT, QUEUES, begin, rewind
from hetersim.jit import inner_kernel, leaf_kernel
from hetersim.protocol.link import Link, first_done, leave, next_done, serve
from hetersim.protocol.records import AGGREGATED, DISCARDED, LATE, OFFLINE, SURPLUS
from hetersim.protocol.tree import least, put
from hetersim.widths import DOWNLOAD, UPLOAD


@leaf_kernel
def launch(
    hardware: Hardware,
    tasks: Array,
    timers: Ints,
    slots: Ints,
    now_us: int,
    deadline_us: int,
    serial: int,
    version: int,
) -> None:
    for index in range(len(slots)):
        task = tasks[slots[index]]
        task.serial, task.version = serial + index, version
        begin(hardware, task, now_us, deadline_us)
        put(timers, slots[index], task.end_us)


@leaf_kernel
def advance(
    hardware: Hardware,
    tasks: Array,
    timers: Ints,
    link: Link | None,
    now_us: int,
    until_us: int,
    wanted: int,
    losses_count: bool,
    ended: Ints,
) -> tuple[int, int]:
    """Take events in order until `wanted` tasks are in, and then the rest of that instant's.

    Gives the time to wake the server, and the number of slots written to `ended`.
    """
    count = 0
    while True:
        due_us, slot, finished = timers[1], least(timers), False
        if link is not None:
            done_us, direction = next_done(link)
            if done_us <= due_us:
                due_us, slot, finished = done_us, first_done(link, direction), True
        if due_us > until_us or due_us == NEVER:
            return (until_us if until_us < NEVER else now_us), count
        if tasks[slot].fate == QUEUES:
            if link is not None:
                serve(hardware, link, timers, tasks, slot, due_us, finished)
            continue
        put(timers, slot, NEVER)
        now_us, ended[count] = due_us, slot
        count += 1
        wanted -= losses_count or tasks[slot].fate == ARRIVES
        if wanted <= 0:
            until_us = now_us


@leaf_kernel
def stop(
    hardware: Hardware,
    tasks: Array,
    timers: Ints,
    link: Link | None,
    slots: Ints,
    now_us: int,
    records: Array,
) -> None:
    """Record tasks, stopping those that still run. One that arrived is aggregated until judged."""
    for index in range(len(slots)):
        slot = slots[index]
        task, record = tasks[slot], records[index]
        if task.end_us <= now_us and task.fate in (ARRIVES, DROPS_OUT):
            record.outcome = AGGREGATED if task.fate == ARRIVES else OFFLINE
        else:
            record.outcome = LATE
            if link is not None:
                leave(link, task, slot, now_us)
            rewind(hardware, task, now_us)
            put(timers, slot, NEVER)
        _write(hardware, task, record)


@inner_kernel
def _write(hardware: Hardware, task: Row, record: Row) -> None:
    record.device, record.key, record.version = task.device, task.key, task.version
    record.device_class = hardware.kinds[hardware.kind_of[task.device]].device_class
    record.bits, record.samples, record.steps = task.bits, task.samples, task.steps
    record.start_us, record.end_us = task.start_us, task.end_us
    for stage in range(UPLOAD + 1):
        record.busy_us[stage] = task.busy_us[stage]
    record.bytes_down = np.rint(task.done[DOWNLOAD] / 8)
    record.bytes_up = np.rint(task.done[UPLOAD] / 8)
    record.energy_j, record.adc_j, record.sensed = energy_j(hardware, task)


@leaf_kernel
def judge(records: Array, now_us: int, select: int, needed: int) -> bool:
    """Settle the outcomes of a round that closed at `now_us`, and say whether it commits."""
    arrived = 0
    for record in records:
        arrived += record.outcome == AGGREGATED and record.end_us < now_us
    for record in records:  # the last instant's arrivals, in the order of selection
        if record.outcome == AGGREGATED and record.end_us == now_us:
            if arrived == select:
                record.outcome = SURPLUS
            else:
                arrived += 1
    for record in records:
        if record.outcome == LATE and arrived == select:
            record.outcome = SURPLUS
        elif record.outcome == AGGREGATED and arrived < needed:
            record.outcome = DISCARDED
    return arrived >= needed

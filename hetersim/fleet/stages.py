"""A task's way through its stages, over changing rates and spells offline."""

import numpy as np

from hetersim.arrays import Row
from hetersim.fleet.channel import NEVER, holding, integral, reach
from hetersim.fleet.fleet import ONLINE, Hardware
from hetersim.jit import inner_kernel
from hetersim.widths import COMPUTE, DOWNLOAD, UPLOAD

ARRIVES, DROPS_OUT, RUNS_ON, STALLS, QUEUES = range(5)
"""Fates. `ARRIVES` is also a stage's normal end, and `QUEUES` a wait for the server's link."""

_IDLE_SPELLS = 10_000
"""A stage that gains nothing in this many spells online has a rate of zero whenever it is."""


@inner_kernel
def value_now(hardware: Hardware, task: Row, channel: int, now_us: int) -> tuple[float, int]:
    """What one of a task's traces reads, and until when."""
    return holding(hardware.channels[channel], task.trace[channel], task.shift_us[channel], now_us)


@inner_kernel
def _walk(
    hardware: Hardware, task: Row, index: int, now_us: int, area: float, until_us: int
) -> tuple[int, int, float, int]:
    """Gather `area` under a channel while online: the fate, its time, the area, the time busy."""
    channel, trace, shift_us = hardware.channels[index], task.trace[index], task.shift_us[index]
    gathered, busy_us, idle_spells = 0.0, 0, 0
    gained_us, busy_then_us = now_us, 0
    while idle_spells < _IDLE_SPELLS:
        online, change_us = value_now(hardware, task, ONLINE, now_us)
        stop_us = min(change_us, until_us)
        if online:
            end_us = reach(channel, trace, shift_us, now_us, area - gathered)
            if end_us <= stop_us and end_us < NEVER:
                return ARRIVES, end_us, area, busy_us + end_us - now_us
            if stop_us == NEVER:
                break
            gain = integral(channel, trace, shift_us, now_us, stop_us)
            idle_spells += 1
            if gain > 0:
                gained_us, idle_spells = reach(channel, trace, shift_us, now_us, gain), 0
                busy_then_us = busy_us + gained_us - now_us
            gathered += gain
            busy_us += stop_us - now_us
        elif not hardware.pauses:
            return DROPS_OUT, now_us, gathered, busy_us
        if stop_us == until_us:
            return RUNS_ON, until_us, gathered, busy_us
        now_us = stop_us
    return STALLS, gained_us, gathered, busy_then_us


@inner_kernel
def goal(task: Row, stage: int) -> float:
    """The work after which a stage ends: all of it, unless the device fails on the way."""
    work: float = task.work[stage] * min(task.fails_at - stage, 1.0)
    return work


@inner_kernel
def _work_until(hardware: Hardware, task: Row, stage: int, until_us: int) -> tuple[int, int]:
    """Run a stage from its beginning, with the device's own rate as its only limit."""
    work, rate = goal(task, stage), task.rate[stage]
    fate, end_us, area, task.busy_us[stage] = _walk(
        hardware, task, stage, task.began_us[stage], work / rate, until_us
    )
    task.done[stage] = work if fate == ARRIVES else min(area * rate, work)
    return fate, end_us


@inner_kernel
def _cut_short(hardware: Hardware, task: Row, now_us: int) -> None:
    """Partial work: keep the batches that leave time to upload at the link's present rate.

    Tasks that are cut short all upload together, so each counts on only its share of the server.
    """
    upload_rate = task.rate[UPLOAD] * value_now(hardware, task, UPLOAD, now_us)[0]
    if upload_rate == 0:
        upload_rate = task.work[DOWNLOAD] / max(task.busy_us[DOWNLOAD], 1)
    upload_rate = min(upload_rate, hardware.upload_share_mbps)
    spare_us = task.deadline_us - now_us - np.ceil(task.work[UPLOAD] / upload_rate)
    rate, until_us = task.rate[COMPUTE], now_us + int(max(spare_us, 0.0))
    fate, _, area, _ = _walk(hardware, task, COMPUTE, now_us, task.steps / rate, until_us)
    if fate == RUNS_ON:
        task.steps = min(max(int(area * rate + 1e-9), 1), task.steps)
        task.work[COMPUTE] = task.steps


@inner_kernel
def _settle(task: Row, fate: int, end_us: int) -> None:
    if fate == STALLS:  # only a server with no deadline gives up on such a task
        fate = DROPS_OUT if task.deadline_us == NEVER else RUNS_ON
    task.fate, task.end_us = fate, NEVER if fate == RUNS_ON else end_us


@inner_kernel
def carry_on(hardware: Hardware, task: Row, first: int, now_us: int) -> None:
    """Work out the stages from `first` up to the task's end, or to the next shared link."""
    for stage in range(first, UPLOAD + 1):
        if task.fails_at <= stage:
            break
        task.stage, task.began_us[stage] = stage, now_us
        if stage == COMPUTE and hardware.partial_work and task.deadline_us < NEVER:
            _cut_short(hardware, task, now_us)
        fate, end_us = _work_until(hardware, task, stage, task.deadline_us)
        if hardware.shared[stage] and fate != STALLS:
            task.done[stage], task.busy_us[stage] = 0.0, 0
            return _settle(task, QUEUES, now_us)
        if fate != ARRIVES:
            return _settle(task, fate, end_us)
        now_us = end_us
    return _settle(task, ARRIVES if task.fails_at == np.inf else DROPS_OUT, now_us)


@inner_kernel
def begin(hardware: Hardware, task: Row, now_us: int, deadline_us: int) -> None:
    task.start_us, task.deadline_us = now_us, deadline_us
    for stage in range(UPLOAD + 1):
        task.began_us[stage], task.done[stage], task.busy_us[stage] = NEVER, 0.0, 0
    if hardware.overhead_us:
        delay_us = float(hardware.overhead_us)
        fate, now_us, _, _ = _walk(hardware, task, ONLINE, now_us, delay_us, deadline_us)
        if fate != ARRIVES:
            return _settle(task, fate, now_us)
    return carry_on(hardware, task, DOWNLOAD, now_us)


@inner_kernel
def rewind(hardware: Hardware, task: Row, now_us: int) -> None:
    """Stop a task that was worked out beyond `now_us`, and keep only what it had done by then."""
    for stage in range(UPLOAD, DOWNLOAD - 1, -1):
        if task.began_us[stage] >= now_us:
            task.done[stage], task.busy_us[stage] = 0.0, 0
            continue
        if not hardware.shared[stage]:
            _work_until(hardware, task, stage, now_us)
        break
    task.fate, task.end_us = RUNS_ON, now_us

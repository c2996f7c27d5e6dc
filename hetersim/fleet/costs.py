"""What a task costs: one width sets its bytes, its compute time and so its energy."""

import numpy as np

from hetersim.arrays import Array, Ints, Row
from hetersim.fleet.channel import place
from hetersim.fleet.fleet import ONLINE, Hardware
from hetersim.jit import inner_kernel, leaf_kernel
from hetersim.luck import Purpose, fork, normal_cdf, normal_quantile, uniform
from hetersim.widths import COMPUTE, DOWNLOAD, FLOAT_BITS, UPLOAD

TASK = np.dtype(
    [
        # Who, and with what luck.
        ("device", "i8"),
        ("key", "i8"),
        ("samples", "i8"),
        ("steps", "i8"),
        ("trace", "i8", 4),  # by channel
        ("shift_us", "i8", 4),  # by channel: how far ahead of the clock the trace is read
        ("luck", "f8", 3),  # by stage: this task's speed, as a share of the device's usual one
        ("fails_at", "f8"),  # a stage plus a share of it, or infinity
        # What the server ordered.
        ("bits", "i8"),
        ("work", "f8", 3),  # by stage: bits, or batches
        ("rate", "f8", 3),  # by stage: work a microsecond, times the channel's value
        ("serial", "i8"),  # the order of selection
        ("version", "i8"),  # the commits that its model had seen
        ("start_us", "i8"),
        ("deadline_us", "i8"),
        # How far it has got.
        ("stage", "i8"),
        ("began_us", "i8", 3),
        ("done", "f8", 3),
        ("busy_us", "i8", 3),
        ("end_us", "i8"),
        ("fate", "i8"),
    ]
)

FLOOR = 0.05
"""A time or rate below this share of its mean is drawn again."""


@inner_kernel
def spread(cv: float, draw: float) -> float:
    """A normal factor with mean 1 and deviation `cv`, truncated at the floor, by inverse CDF."""
    if cv == 0:
        return 1.0
    cut = normal_cdf((FLOOR - 1) / cv)
    return 1 + cv * normal_quantile(min(cut + draw * (1 - cut), 1 - 2.0**-53))


@inner_kernel
def draw_luck(hardware: Hardware, task: Row, number: int, device: int, repeat: int) -> None:
    """Fill in what depends on the seed, the round and the device, whatever the width."""
    kind = hardware.kinds[hardware.kind_of[device]]
    task.device = device
    task.key = fork(fork(fork(hardware.task_key, number), device), repeat)
    task.samples = hardware.samples[device]
    task.steps = hardware.epochs * -(-task.samples // hardware.batch_size)
    key = fork(task.key, Purpose.COSTS.value)
    for index in range(ONLINE + 1):
        channel = hardware.channels[index]
        trace, task.shift_us[index] = place(channel, device)
        task.trace[index] = trace
        if index != ONLINE:
            factor = spread(max(kind.cv[index], channel.spans[trace].cv), uniform(key, index))
            task.luck[index] = 1 / factor if index == COMPUTE else factor  # a time, or a rate
    fails = kind.failure_rate > 0 and uniform(key, 3) < kind.failure_rate
    task.fails_at = 3 * uniform(key, 4) if fails else np.inf


@inner_kernel
def stage_bits(hardware: Hardware, stage: int, bits: int) -> int:
    return bits if hardware.narrows[stage] else FLOAT_BITS


@inner_kernel
def set_width(hardware: Hardware, task: Row, bits: int) -> None:
    """Fill in each stage's work, and the rate at which it is done."""
    kind = hardware.kinds[hardware.kind_of[task.device]]
    task.bits = bits
    for stage in (DOWNLOAD, UPLOAD):
        task.work[stage] = 8 * hardware.payload_bytes[stage_bits(hardware, stage, bits)]
        task.rate[stage] = kind.rate[stage] * task.luck[stage]
    speedup = hardware.speedups[kind.device_class, stage_bits(hardware, COMPUTE, bits)]
    task.work[COMPUTE] = task.steps
    task.rate[COMPUTE] = kind.rate[COMPUTE] * task.luck[COMPUTE] * speedup


@inner_kernel
def energy_j(hardware: Hardware, task: Row) -> tuple[float, float, float]:
    """All the energy that a task has used, the ADC's part of it, and the samples sensed."""
    kind = hardware.kinds[hardware.kind_of[task.device]]
    sensed = task.samples * task.done[COMPUTE] / task.work[COMPUTE]
    sensing = kind.sensing_j * sensed
    radio = kind.radio_w * (task.busy_us[DOWNLOAD] + task.busy_us[UPLOAD])
    return (kind.compute_w * task.busy_us[COMPUTE] + radio) / 1e6 + sensing, sensing, sensed


@leaf_kernel
def quote(
    hardware: Hardware,
    tasks: Array,
    slots: Ints,
    number: int,
    devices: Ints,
    repeats: Ints,
    bits: Ints,
) -> None:
    """Cost a cohort, into the rows `slots` of `tasks`."""
    for index in range(len(slots)):
        draw_luck(hardware, tasks[slots[index]], number, devices[index], repeats[index])
        set_width(hardware, tasks[slots[index]], bits[index])

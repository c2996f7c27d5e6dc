"""The fleet of one run, as arrays. A round reads only the entries of its cohort."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.fleet.channel import Channel

ONLINE = 3
"""Each of a task's three stages has a channel, and this fourth one is availability."""

KIND = np.dtype(
    [
        ("device_class", "i8"),
        ("rate", "f8", 3),  # by stage: Mbit/s or batches a microsecond, times the channel's value
        ("cv", "f8", 3),  # by stage: the spread from task to task, as a share of the mean
        ("failure_rate", "f8"),
        ("compute_w", "f8"),
        ("radio_w", "f8"),
        ("sensing_j", "f8"),  # for each sample
    ]
)
"""What devices of one kind share. A kind is a class, or one row of a devices file."""


class Hardware(NamedTuple):
    """All that kernels need to cost and time a task."""

    kinds: Array
    kind_of: Array
    samples: Ints
    """The samples that each device's task uses."""
    channels: tuple[Channel, Channel, Channel, Channel]
    speedups: Floats
    """By class and width."""
    payload_bytes: Ints
    """By width."""
    narrows: tuple[bool, bool, bool]
    """Whether each stage uses the task's width."""
    shared: tuple[bool, bool, bool]
    """Whether each stage goes through a limited link of the server's."""
    batch_size: int
    epochs: int
    overhead_us: int
    pauses: bool
    partial_work: bool
    upload_share_mbps: float
    """What the server's link gives an upload if the whole cohort sends at once."""
    task_key: int


@dataclass(frozen=True)
class Fleet:
    hardware: Hardware
    class_names: tuple[str, ...]
    class_of: Array
    """Each device's index into `class_names`."""
    widths: tuple[tuple[int, ...], ...]
    """The widths that each class supports, narrowest first."""
    sizes: Ints
    """Each device's training samples, of which a task may use fewer."""
    names: Array | None

    def __len__(self) -> int:
        return len(self.class_of)

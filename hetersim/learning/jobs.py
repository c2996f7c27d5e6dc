"""The tasks that count, as a learner sees them, and the order in which they read their data."""

from typing import NamedTuple

import numpy as np

from hetersim.arrays import Ints
from hetersim.jit import kernel
from hetersim.luck import Purpose, fork, shuffle_front


class Jobs(NamedTuple):
    """One entry for each task. All arrays are contiguous int64."""

    devices: Ints
    keys: Ints
    """Each task's luck, which depends on the seed, the round and the device alone."""
    samples: Ints
    """How many of the client's samples the task uses."""
    steps: Ints
    """Batches to train: epochs × ceil(samples / batch size), or fewer under partial work."""
    bits: Ints
    """Shape (jobs, 3): the widths of DOWNLOAD, COMPUTE and UPLOAD."""

    def take(self, indices: Ints | slice) -> "Jobs":
        return Jobs(*(column[indices] for column in self))


@kernel
def first_epoch(key: int, first_row: int, available: int, samples: int) -> Ints:
    """The rows that a task uses, in the order of its first epoch."""
    rows = np.arange(first_row, first_row + available)
    shuffle_front(fork(fork(key, Purpose.ORDER.value), 0), rows, samples)
    return rows[:samples]


@kernel
def next_epoch(key: int, rows: Ints, epoch: int) -> None:
    """Shuffle the previous epoch's rows in place, for `epoch` 1, 2, and so on."""
    shuffle_front(fork(fork(key, Purpose.ORDER.value), epoch), rows, len(rows))

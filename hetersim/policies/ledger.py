"""What a policy remembers of devices. Only those that it has met take any room."""

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.jit import kernel
from hetersim.luck import fork


class Ledger:
    """Named columns with a row for each device met. Row 0 holds the blanks, for all the others."""

    def __init__(self, **blanks: float | tuple[float, ...]) -> None:
        self._columns = {name: np.array([blank]) for name, blank in blanks.items()}
        self.ids = np.full(1, -1, np.int64)
        """Each row's device."""
        self._slots, self._count = np.zeros(2, np.int64), 0

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, name: str) -> Array:
        return self._columns[name]

    def find(self, ids: Ints) -> Ints:
        return _look_up(self._slots, self.ids, ids, self._count, False)[0]

    def enter(self, ids: Ints) -> Ints:
        """The devices' rows, which are added if need be."""
        if self._count + len(ids) >= len(self.ids):
            self._grow(1 << (self._count + len(ids)).bit_length())
        rows, self._count = _look_up(self._slots, self.ids, ids, self._count, True)
        return rows

    def _grow(self, size: int) -> None:
        def padded(column: Array) -> Array:
            return np.concatenate((column, column[:1].repeat(size - len(column), 0)))

        self._columns = {name: padded(column) for name, column in self._columns.items()}
        self.ids, self._slots = padded(self.ids), np.zeros(2 * size, np.int64)
        _look_up(self._slots, self.ids, self.ids[1 : self._count + 1], 0, True)


@kernel
def _look_up(slots: Ints, owners: Ints, ids: Ints, count: int, adds: bool) -> tuple[Ints, int]:
    """Rows from a hash table with linear probing, and the rows in use afterwards."""
    rows, mask = np.empty(len(ids), np.int64), len(slots) - 1
    for index in range(len(ids)):
        slot = fork(0, ids[index]) & mask
        while slots[slot] and owners[slots[slot]] != ids[index]:
            slot = (slot + 1) & mask
        if adds and slots[slot] == 0:
            count += 1
            slots[slot], owners[count] = count, ids[index]
        rows[index] = slots[slot]
    return rows, count

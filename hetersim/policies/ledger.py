"""What a policy remembers of devices. Only those that it has met take any room."""

import numpy as np

from hetersim.arrays import Array, Ints


class Ledger:
    """Named columns with a row for each device met. Row 0 holds the blanks, for all the others."""

    def __init__(self, **blanks: float | tuple[float, ...]) -> None:
        self._rows: dict[int, int] = {}
        self._columns = {name: np.array([blank]) for name, blank in (blanks | {"id": -1}).items()}

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, name: str) -> Array:
        return self._columns[name]

    def find(self, ids: Ints) -> Ints:
        row_of = self._rows.get
        return np.array([row_of(device, 0) for device in ids.tolist()], np.int64)

    def enter(self, ids: Ints) -> Ints:
        """The devices' rows, which are added if need be."""
        known = self._rows
        rows = np.array([known.setdefault(each, len(known) + 1) for each in ids.tolist()], np.int64)
        if len(known) >= len(self["id"]):
            for name, column in self._columns.items():
                self._columns[name] = np.concatenate((column, column[:1].repeat(len(known), 0)))
        self["id"][rows] = ids
        return rows

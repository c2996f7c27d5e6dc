"""Files that map each device's name to a record: FLASH's JSON and FedScale's pickles."""

import gc
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from hetersim.arrays import Array, Bools, Floats, Ints
from hetersim.errors import InputError
from hetersim.files.source import files_in, read_text
from hetersim.fleet.readers.units import MAX_ROWS

_UNREADABLE = (TypeError, AttributeError, ValueError, KeyError, IndexError, OverflowError)


@dataclass(frozen=True)
class Records:
    path: str
    names: Array
    rows: list[Any]

    def where(self, keep: Bools) -> "Records":
        return Records(self.path, self.names[keep], [self.rows[at] for at in np.flatnonzero(keep)])

    def each(self, field: str, convert: Callable[[Any], Any], wanted: str) -> list[Any]:
        """One field of every record, converted."""
        converted: list[Any] = self._read(field, wanted, lambda values: [*map(convert, values)])
        return converted

    def numbers(self, field: str) -> Floats:
        """One finite number of each record."""
        values: Floats = self._read(field, "a number", _floats)
        self.require(np.isfinite(values), field, "a finite number")
        return values

    def positive(self, field: str) -> Floats:
        values = self.numbers(field)
        self.require(values > 0, field, "a number above 0")
        return values

    def lists(self, field: str, pairs: bool = False) -> tuple[Ints, Floats]:
        """The length of each record's list, and all their numbers end to end."""
        wanted = "a list of [start, end]" if pairs else "a list of numbers"
        lengths = np.array(self.each(field, len, wanted), np.int64)
        if lengths.sum() > MAX_ROWS:
            raise InputError(
                f"{self.path}: it holds more than the limit of {MAX_ROWS:,} intervals. "
                "Use fewer devices."
            )

        def read(lists: Iterable[Any]) -> Floats:
            values: Iterable[Any] = chain.from_iterable(lists)
            return _floats(chain.from_iterable((a, b) for a, b in values) if pairs else values)

        values = self._read(field, wanted, read)
        if not (finite := np.abs(values) < 1e12).all():
            place = finite.argmin() // (1 + pairs)
            self.refuse(int(np.searchsorted(lengths.cumsum(), place, "right")), field, wanted)
        return lengths, values

    def require(self, good: Bools, field: str, wanted: str) -> None:
        if not good.all():
            self.refuse(int(good.argmin()), field, wanted)

    def refuse(self, row: int, field: str, wanted: str) -> NoReturn:
        raise InputError(
            f"{self.path}, record {self.names[row][:60]!r}: {field!r} must be {wanted}. "
            "Correct the record, or check the format."
        ) from None

    def _read(self, field: str, wanted: str, read: Callable[[Iterable[Any]], Any]) -> Any:
        """Read all records at once, and only if that fails one by one, to name the culprit."""
        try:
            return read(map(itemgetter(field), self.rows))
        except _UNREADABLE:
            for row, record in enumerate(self.rows):
                try:
                    read([record[field]])
                except _UNREADABLE:
                    self.refuse(row, field, wanted)
            raise


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause the garbage collector, which would walk millions of records again and again."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def read_records(path: str, load: Callable[[Path], Any]) -> Records:
    """The records of a file, or of all the files in a folder."""
    names: list[str] = []
    rows: list[Any] = []
    for file in files_in(Path(path)):
        records = load(file)
        if not isinstance(records, dict) or set(map(type, records)) - {str, int}:
            raise InputError(f"{file}: it does not map names to records. Check the format.")
        if not records:
            raise InputError(f"{file}: it holds no records. Check the path.")
        names += map(str, records)
        rows += records.values()
        if len(names) > len(records):
            refuse_twins(names, path)
    return Records(path, np.array(names, object), rows)


def read_json(path: Path) -> Any:
    text = read_text(path)
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty. Fetch it again.")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON ({error}). Correct it, or check the format.") from None


def refuse_twins(names: Sequence[str], path: str) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise InputError(f"{path}: {name!r} is there twice. Rename one, or remove it.")
        seen.add(name)


def _floats(values: Iterable[Any]) -> Floats:
    return np.fromiter(values, np.float64)

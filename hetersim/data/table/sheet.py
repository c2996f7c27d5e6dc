"""One file of a table, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from hetersim.arrays import Array, Bools, Ints
from hetersim.data.text import Lexicon
from hetersim.errors import InputError, did_you_mean
from hetersim.files.layout import fold

Holds = Literal["numbers", "text", "images", "nothing"]
PARQUET = (".parquet", ".pq")


class Sheet(ABC):
    path: Path
    header: Sequence[str]
    rows: int
    missing: Collection[float | str]
    """The user's own markers of a missing value."""

    @abstractmethod
    def find(self, column: str) -> str:
        """The column's name as the file spells it."""

    @abstractmethod
    def holds(self, column: str) -> Holds:
        """Dates and whatever else is no number count as text."""

    @abstractmethod
    def numbers(self, column: str) -> Array:
        """A number or an array for each row, with NaN where one is missing."""

    @abstractmethod
    def texts(self, column: str) -> list[str]:
        """Each row's text, which is empty where it has none."""

    @abstractmethod
    def place(self, row: int, column: str) -> str:
        """Name a cell in a message."""

    def labels(self, column: str) -> tuple[Array, Sequence[str]]:
        """Each row's index into the distinct texts, and those texts in order of appearance."""
        lexicon = Lexicon()
        return lexicon.ids(self.texts(column)), list(lexicon)

    def pictures(self, column: str, rows: Ints) -> Iterator[bytes | Path]:
        """The images of these rows, which ascend. A name is relative to the file's folder."""
        names = self.texts(column)
        return (self.path.parent / names[row].replace("\\", "/") for row in rows)


class TypedSheet(Sheet):
    """A file whose columns have types, and so need no parsing."""

    @abstractmethod
    def values(self, column: str) -> Array:
        """Numbers with NaN, or objects with None, where a value is missing."""

    def find(self, column: str) -> str:
        found = [name for name in self.header if name == column]
        found = found or [name for name in self.header if fold(name) == fold(column)]
        if not found:
            choices = did_you_mean(column, self.header)
            raise InputError(f"{self.path}: there is no column {column!r}. {choices}")
        if len(found) > 1:
            raise InputError(f"{self.path}: several columns are named {column!r}. Rename them.")
        return found[0]

    def numbers(self, column: str) -> Array:
        values = self.values(column)
        markers = [marker for marker in self.missing if not isinstance(marker, str)]
        if values.dtype.kind == "f":
            with np.errstate(over="ignore"):  # As the file rounded them: −99.9 in float32.
                markers = list(np.array(markers, values.dtype))
        return np.where(np.isin(values, markers), np.nan, values) if markers else values

    def texts(self, column: str) -> list[str]:
        values = self.values(column)
        if values.size != len(values):
            raise InputError(
                f"{self.path}, column {column!r}: it holds an array for each row. Give one value."
            )
        return list(map(as_text, values.ravel().tolist()))

    def place(self, row: int, column: str) -> str:
        return f"{self.path}, row {row + 1}, column {column!r}"


def rows_with(flags: Bools) -> Bools:
    """The rows in which any value is flagged."""
    return np.asarray(flags.reshape(len(flags), -1).any(axis=1))


def as_text(value: object) -> str:
    """A value as it would stand in a CSV file, where 7.0 and 7 name one client."""
    match value:
        case str():
            return value
        case None:
            return ""
        case bytes():
            return value.decode(errors="backslashreplace")
        case float():
            return "" if np.isnan(value) else str(value).removesuffix(".0")
    return str(value)

"""The columns of a table that may span several files."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.data.dataset import LARGEST, hold_to_limit, offsets_of
from hetersim.data.images import Picture, is_image_name
from hetersim.data.table.sheet import Holds, Sheet, rows_with
from hetersim.data.text import Lexicon
from hetersim.errors import InputError


class Columns:
    """Rows are numbered through all the sheets. The first sheet's header stands for all."""

    def __init__(self, sheets: Sequence[Sheet], origin: str) -> None:
        self.sheets, self.origin = sheets, origin
        self.offsets = offsets_of(np.array([sheet.rows for sheet in sheets]))
        self._bytes = 0

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def find(self, column: str) -> str:
        first, *_ = (sheet.find(column) for sheet in self.sheets)
        return first

    def holds(self, column: str) -> Holds:
        kinds = (sheet.holds(column) for sheet in self.sheets)
        return next((kind for kind in kinds if kind != "nothing"), "nothing")

    def names_images(self, column: str) -> bool:
        if self.holds(column) != "text":
            return False
        return is_image_name(next(filter(None, self.sheets[0].labels(column)[1]), ""))

    def numbers(self, column: str, fix: str) -> Array:
        """A number or an array a row, with NaN for missing ones. `fix` is advice if it is text."""
        parts = []
        for sheet in self.sheets:
            place = f"{sheet.path}, column {sheet.find(column)!r}"
            holds = sheet.holds(column)
            if holds in ("text", "images"):
                raise InputError(f"{place}: it holds {_example(sheet, column)}, not numbers. {fix}")
            empty = holds == "nothing"
            parts.append(np.full(sheet.rows, np.nan) if empty else sheet.numbers(column))
            if parts[-1].shape[1:] != parts[0].shape[1:]:
                raise InputError(
                    f"{place}: a row has shape {parts[-1].shape[1:]}, but one in "
                    f"{self.sheets[0].path.name} has {parts[0].shape[1:]}. Give them one shape."
                )
            if (huge := rows_with(np.abs(parts[-1]) > LARGEST)).any():
                place = sheet.place(int(huge.argmax()), column)
                raise InputError(f"{place}: the value is infinite as float32. Correct or scale it.")
            self._bytes += parts[-1].nbytes
            hold_to_limit(self._bytes, f"{self.origin}: its columns", "Use fewer.")
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    def labels(self, column: str) -> tuple[Array, list[str]]:
        """Each row's index into the distinct texts, and those texts in order of appearance."""
        lexicon = Lexicon()
        parts = (sheet.labels(column) for sheet in self.sheets)
        return np.concatenate([lexicon.ids(texts)[codes] for codes, texts in parts]), list(lexicon)

    def texts(self, column: str) -> list[str]:
        return list(chain.from_iterable(sheet.texts(column) for sheet in self.sheets))

    def pictures(self, column: str, rows: Ints) -> Iterator[Picture]:
        parts = np.split(rows, np.searchsorted(rows, self.offsets[1:-1]))
        for sheet, start, part in zip(self.sheets, self.offsets[:-1], parts, strict=True):
            for row, source in zip(part, sheet.pictures(column, part - start), strict=True):
                yield Picture(f"{sheet.path}, row {row - start + 1}, column {column!r}", source)

    def place(self, row: int, column: str) -> str:
        sheet = int(np.searchsorted(self.offsets, row, "right")) - 1
        return self.sheets[sheet].place(int(row - self.offsets[sheet]), column)


def _example(sheet: Sheet, column: str) -> str:
    if sheet.holds(column) == "images":
        return "images"
    return f"text such as {next(filter(None, sheet.texts(column)), '')[:40]!r}"

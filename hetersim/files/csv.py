"""The one reader of CSV as people save it.

Every cell is kept as text until its column is asked for as numbers, times or labels, so that a
name such as `007` or `NA` stays a name.
"""

import re
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import NoReturn
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetersim.arrays import Array, Bools, Floats, Ints
from hetersim.errors import InputError, did_you_mean
from hetersim.files import cells as parse
from hetersim.files.cells import CellError, Cells, from_numpy, to_numpy
from hetersim.files.layout import Layout, bare_layout, find_layout, fold, with_tabs
from hetersim.files.rows import numbered_rows, split_columns
from hetersim.files.source import MAX_BYTES, read_bytes, read_text

_TOTAL = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)
_SHOWN = 60


def read_csv(path: Path, expect: Collection[str] = ()) -> "CsvTable":
    """Read a file, gzipped or not. Columns that you `expect` help to find its header."""
    text = read_text(path)
    layout = find_layout(text, expect)
    if layout is None:
        raise InputError(f"{path}: the file is empty. Give a CSV file with a header and rows.")
    body = text[layout.start :].encode()
    del text
    return CsvTable(path, layout, body)


def read_bare(path: Path, columns: Sequence[str]) -> "CsvTable":
    """Read numbers that have no header, and that spaces may separate too."""
    text = with_tabs(read_text(path))
    layout = bare_layout(text, columns)
    if layout is None:
        problem = "holds no rows of numbers" if text.strip() else "is empty"
        raise InputError(f"{path}: the file {problem}. Give {' and '.join(columns)} on each line.")
    return CsvTable(path, layout, text[layout.start :].encode())


def read_parquet(path: Path) -> "CsvTable":
    """Read a Parquet file of numbers and text as if it were CSV. Its rows count as lines."""
    import pyarrow.csv
    import pyarrow.parquet

    stream = pa.BufferOutputStream()
    try:
        with pyarrow.parquet.ParquetFile(pa.BufferReader(read_bytes(path))) as file:
            names = [field.name for field in file.schema_arrow if not field.type.num_fields]
            if file.metadata.num_rows * len(names) > MAX_BYTES // 8:
                raise InputError(f"{path}: it holds too many rows to read. Use fewer.")
            table = file.read(names, use_threads=False)
        pyarrow.csv.write_csv(table, stream, pyarrow.csv.WriteOptions(include_header=False))
    except (OSError, pa.ArrowException):
        raise InputError(f"{path}: not a whole Parquet file. Save it again.") from None
    return CsvTable(path, Layout(",", names, 0, 0), stream.getvalue().to_pybytes())


class CsvTable:
    """A file's rows without the blank ones. Columns are found whatever their case and spaces."""

    def __init__(self, path: Path, layout: Layout, body: bytes) -> None:
        self.path = path
        self.header = tuple(name for name in layout.header if name)
        self._layout = layout
        self._body = body
        self._columns = columns = split_columns(path, layout, body)
        self._rows = _filled_rows(columns)
        if self._rows is not None:
            self._columns = [cells.take(from_numpy(self._rows)) for cells in columns]
        if not len(self):
            raise InputError(
                f"{path}: there are no rows below the header. Give a CSV file with both."
            )
        self._refuse_totals()

    def __len__(self) -> int:
        return len(self._columns[0]) if self._columns else 0

    def __contains__(self, column: str) -> bool:
        return column in self.header or fold(column) in self._folded

    def find(self, column: str) -> str:
        """The column's name as the file spells it."""
        return self.header[self._place(column)]

    def cells(self, column: str, *, exact: bool = False) -> Cells:
        """The column as an Arrow array of text, without spaces around a cell unless `exact`."""
        cells = self._columns[self._place(column)]
        return cells if exact else self._unpadded(cells)

    def labels(self, column: str) -> tuple[Ints, Array]:
        """Each row's index into the distinct texts, and those texts in order of appearance."""
        coded = self.cells(column).dictionary_encode()
        codes = to_numpy(coded.indices).astype(np.int64)
        if not to_numpy(pc.string_is_ascii(coded.dictionary)).all():
            # Arrow's own NFC leaves accents apart in older versions.
            texts = (normalize("NFC", t.replace("\u00a0", " ")) for t in coded.dictionary.tolist())
            coded = pa.array(texts, pa.string()).dictionary_encode()
            codes = to_numpy(coded.indices).astype(np.int64)[codes]
        return codes, np.array(coded.dictionary.tolist(), object)

    def is_missing(self, column: str) -> Bools:
        """The cells that are empty or hold a marker such as `NA`, `null` or `-`."""
        return parse.is_missing(self.cells(column))

    def is_numeric(self, column: str) -> bool:
        return parse.is_numeric(self.cells(column))

    def is_date(self, column: str) -> bool:
        return parse.is_date(self.cells(column))

    def is_time(self, column: str) -> bool:
        """Whether the column holds dates or `h:mm:ss`."""
        return parse.is_time(self.cells(column)[:1])

    def numbers(
        self,
        column: str,
        *,
        optional: bool = False,
        missing: Collection[float | str] = (),
        unit: str = "",
    ) -> Floats:
        """The column's finite numbers. If it is `optional`, missing ones are NaN.

        `missing` adds to the usual markers of a missing value. Cells may end in the `unit`.
        """
        cells = self.cells(column)
        if unit:
            cells = pc.replace_substring_regex(cells, f"[ \u00a0\u202f]*{re.escape(unit)}$", "")
        if words := [re.escape(word) for word in missing if isinstance(word, str)]:
            cells = pc.replace_substring_regex(cells, f"^({'|'.join(words)})$", "")
        values = self._parsed(
            column, lambda: parse.parse_numbers(cells, self._layout.separator, lambda: self._marks)
        )
        if marks := [value for value in missing if not isinstance(value, str)]:
            values[np.isin(values, marks)] = np.nan
        self.require(~np.isinf(values), column, "is infinite. Give a finite number.")
        if not optional:
            self.require(~np.isnan(values), column, "is no number. Give one, or delete the row.")
        return values

    def seconds(self, column: str) -> Floats:
        """Numbers as they are, `h:mm:ss` as seconds, and date-time stamps as seconds since 1970."""
        if self.is_time(column):
            return self._parsed(column, lambda: parse.parse_times(self.cells(column)))
        return self.numbers(column)

    def require(self, good: Bools, column: str, problem: str) -> None:
        """Refuse the first row that is not `good`, if there is one."""
        if not good.all():
            self.refuse(int(good.argmin()), column, problem)

    def refuse(self, row: int, column: str, problem: str) -> NoReturn:
        """Raise `FILE, line 7, column 'x': '-3' ` followed by `problem`."""
        text = self.cells(column)[row].as_py()
        shown = repr(text[:_SHOWN]) if text else "an empty cell"
        raise InputError(
            f"{self.path}, line {self.line(row)}, column {self.find(column)!r}: {shown} {problem}"
        ) from None

    def line(self, row: int) -> int:
        """A row's line in the file. This is slow, and meant for messages."""
        left = row if self._rows is None else int(self._rows[row])
        for line, fields in numbered_rows(self.path, self._layout, self._body):
            left -= len(fields) == len(self._layout.header)
            if left < 0:
                return line
        return self._layout.line

    @cached_property
    def _folded(self) -> list[str]:
        return [fold(name) for name in self.header]

    @cached_property
    def _marks(self) -> set[str]:
        numeric = filter(parse.is_numeric, map(self._unpadded, self._columns))
        return {mark for cells in numeric for mark in parse.marks_shown(cells)}

    @cached_property
    def _pads_quotes(self) -> bool:
        return b'"' in self._body and f'{self._layout.separator} "'.encode() in self._body

    def _unpadded(self, cells: Cells) -> Cells:
        """Arrow takes a quote that follows a space, as in `1, "a"`, for part of the text."""
        if self._pads_quotes:
            cells = pc.replace_substring_regex(cells, '^ +"([^"]*)" *$', r"\1")
        return parse.trimmed(cells)

    def _place(self, column: str) -> int:
        exact = column in self.header
        names, name = (self.header, column) if exact else (self._folded, fold(column))
        where = f"{self.path}, line {self._layout.line}"
        if name not in names:
            choices = did_you_mean(column, [known[:_SHOWN] for known in self.header])
            raise InputError(f"{where}: there is no column {column!r}. {choices}")
        if names.count(name) > 1:
            raise InputError(f"{where}: several columns are named {column!r}. Rename the others.")
        return names.index(name)

    def _parsed(self, column: str, parser: Callable[[], Floats]) -> Floats:
        try:
            return parser()
        except CellError as error:
            self.refuse(error.row, column, str(error))

    def _refuse_totals(self) -> None:
        first = self._columns[0]
        word = first[-1].as_py().strip()
        if (
            len(self) > 1
            and _TOTAL.fullmatch(word)
            and parse.matches(first, f"^ *{word} *$").sum() < 2
        ):
            self.refuse(len(self) - 1, self.header[0], "starts a row of totals. Delete that row.")


def _filled_rows(columns: list[Cells]) -> Ints | None:
    """The rows that hold anything, or None if all do."""
    filled = np.zeros(len(columns[0]) if columns else 0, np.bool_)
    for cells in columns:
        filled |= to_numpy(pc.binary_length(parse.trimmed(cells))) > 0
        if filled.all():
            return None
    return np.flatnonzero(filled)

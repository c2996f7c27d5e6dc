"""Sheets for CSV, Parquet and NPZ files."""

import contextlib
import io
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hetersim.arrays import Array, Bools, Ints
from hetersim.data.dataset import hold_to_limit
from hetersim.data.table.sheet import PARQUET, Holds, Sheet, TypedSheet, as_text
from hetersim.errors import InputError
from hetersim.files.cells import Cells, is_missing, matches, to_numpy
from hetersim.files.csv import read_csv
from hetersim.files.source import plain_name, read_bytes
from hetersim.scenario.schema.data import Table

_NUMBER = r"^[+−-]?(\d*[.,]?\d+([eE][+-]?\d+)?|\d{1,3}([\pZ'’]\d{3})+([.,]\d+)?)$"
_TRUTH = "(?i)^(true|false)$"
_ROWS_GLANCED_AT, _ROWS_TRIED = 100, 10_000
_IMAGES_AT_ONCE = 256


def open_sheet(path: Path, data: Table, keep_spaces: bool) -> Sheet:
    suffix = plain_name(path).suffix.lower()
    sheet: Sheet
    if suffix == ".npz":
        sheet = NpzSheet(path, data.target)
    elif suffix in PARQUET:
        sheet = ParquetSheet(path)
    else:
        sheet = CsvSheet(path, data, keep_spaces)
    if not sheet.rows:
        raise InputError(f"{path}: the table is empty, so {data.target!r} has no values. Add rows.")
    sheet.missing = data.missing
    return sheet


class CsvSheet(Sheet):
    def __init__(self, path: Path, data: Table, keep_spaces: bool) -> None:
        expected = filter(None, [data.target, data.client, *(data.features or ())])
        self._table, self._keep_spaces = read_csv(path, list(expected)), keep_spaces
        self.path, self.header, self.rows = path, self._table.header, len(self._table)
        self._kinds: dict[str, Holds | Literal["truths"]] = {}

    def find(self, column: str) -> str:
        return self._table.find(column)

    def holds(self, column: str) -> Holds:
        kind = self._kind(column)
        return "numbers" if kind == "truths" else kind

    def numbers(self, column: str) -> Array:
        if self._kind(column) != "truths":
            return self._table.numbers(column, optional=True, missing=self.missing)
        cells = self._table.cells(column)
        known = matches(cells, _TRUTH)
        problem = "is neither true nor false, as the rest of the column is. Correct it."
        self._table.require(known | self._absent(cells), column, problem)
        return np.where(known, matches(cells, "(?i)^true$"), np.nan)

    def texts(self, column: str) -> list[str]:
        return list(self._table.cells(column, exact=self._keep_spaces).to_pylist())

    def labels(self, column: str) -> tuple[Array, Sequence[str]]:
        codes, distinct = self._table.labels(column)
        return codes, distinct.tolist()

    def place(self, row: int, column: str) -> str:
        return f"{self.path}, line {self._table.line(row)}, column {column!r}"

    def _kind(self, column: str) -> Holds | Literal["truths"]:
        if column not in self._kinds:
            self._kinds[column] = self._find_kind(column)
        return self._kinds[column]

    def _find_kind(self, column: str) -> Holds | Literal["truths"]:
        glance = self._table.cells(column, exact=True)[:_ROWS_GLANCED_AT]
        if 2 * matches(glance, _NUMBER).sum() > len(glance) or self._table.is_numeric(column):
            return "numbers"
        # They may still be numbers: grouped by spaces, starting late, or outnumbered by markers.
        cells = self._table.cells(column)
        for start in range(0, len(cells), _ROWS_TRIED):
            part = cells[start : start + _ROWS_TRIED]
            if (present := ~self._absent(part)).any():
                if matches(part, _NUMBER)[present].all():
                    return "numbers"
                return "truths" if matches(part, _TRUTH)[present].all() else "text"
        return "nothing"

    def _absent(self, cells: Cells) -> Bools:
        markers = set(self.missing)
        marked: Bools = np.array([cell in markers for cell in cells.to_pylist()])
        return is_missing(cells) | marked


class ParquetSheet(TypedSheet):
    """Reads only the columns asked for, and images a few at a time."""

    def __init__(self, path: Path) -> None:
        self.path, self._metadata = path, None
        with self._opened() as file:
            self._schema, self._metadata = file.schema_arrow, file.metadata
            self.header, self.rows = self._schema.names, file.metadata.num_rows
        hold_to_limit(8 * self.rows, f"{path}: each of its columns", "Use fewer rows.")

    def holds(self, column: str) -> Holds:
        kind = self._schema.field(self.find(column)).type
        if pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0:
            kind = kind.field("bytes").type
        if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
            return "images"
        while hasattr(kind, "value_type") or hasattr(kind, "storage_type"):
            kind = getattr(kind, "value_type", None) or kind.storage_type
        numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        if pa.types.is_boolean(kind) or any(test(kind) for test in numeric):
            return "numbers"
        return "nothing" if pa.types.is_null(kind) else "text"

    def values(self, column: str) -> Array:
        cells = self._cells(column)
        if self.holds(column) != "numbers":
            return np.fromiter(cells.to_pylist(), object, len(cells))
        return self._unnested(cells, column)

    def labels(self, column: str) -> tuple[Array, Sequence[str]]:
        cells = self._cells(column)
        if pa.types.is_nested(cells.type) or isinstance(cells, pa.ExtensionArray):
            return super().labels(column)
        # Not by way of floats, which would merge long ids.
        plain = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
        coded = plain.dictionary_encode(null_encoding="encode")
        return to_numpy(coded.indices), list(map(as_text, coded.dictionary.to_pylist()))

    def pictures(self, column: str, rows: Ints) -> Iterator[bytes | Path]:
        if self.holds(column) != "images":
            yield from super().pictures(column, rows)
            return
        start = 0
        with self._opened() as file:
            for batch in file.iter_batches(_IMAGES_AT_ONCE, columns=[self.find(column)]):
                low, high = np.searchsorted(rows, [start, start + len(batch)])
                for cell in batch.column(0).take(rows[low:high] - start).to_pylist():
                    # The `datasets` library saves an image as {bytes, path}.
                    yield (cell["bytes"] if isinstance(cell, dict) else cell) or b""
                start += len(batch)
                if high == len(rows):
                    return
            raise OSError(f"column {column!r} has {start:,} of {self.rows:,} rows")

    def _cells(self, column: str) -> Any:
        name = self.find(column)
        with self._opened() as file:
            if pa.types.is_nested(self._schema.field(name).type):
                size = 8 * _count_values(file.metadata, name)
                hold_to_limit(size, f"{self.path}, column {name!r}: its lists", "Use fewer rows.")
            cells = file.read([name]).column(0)
            cells.validate(full=True)
            if len(cells) != self.rows:
                raise OSError(f"column {name!r} has {len(cells):,} of {self.rows:,} rows")
        if pa.types.is_string(cells.type):  # One array of these holds only 2 GiB.
            cells = cells.cast(pa.large_string())
        return cells.combine_chunks()

    def _unnested(self, cells: Any, column: str) -> Array:
        """Lists of one length become an array for each row."""
        if isinstance(cells, pa.ExtensionArray):
            shape = getattr(cells.type, "shape", [-1])
            return self._unnested(cells.storage, column).reshape(len(cells), *shape)
        if pa.types.is_dictionary(cells.type) or pa.types.is_decimal(cells.type):
            cells = cells.cast(pa.float64())
        if not hasattr(cells.type, "value_type"):
            whole = cells.cast(pa.float64(), safe=False) if cells.null_count else cells
            return np.asarray(whole.to_numpy(zero_copy_only=False))
        if pc.count_distinct(pc.list_value_length(cells)).as_py() != 1:
            raise InputError(
                f"{self.path}, column {column!r}: its lists differ in length. Pad them to one."
            )
        present = cells.is_valid().to_numpy(zero_copy_only=False)
        items = self._unnested(cells.flatten(), column)
        items = items.reshape(present.sum(), -1, *items.shape[1:])
        if present.all():
            return items
        filled = np.full((len(cells), *items.shape[1:]), np.nan)
        filled[present] = items
        return filled

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        packed = plain_name(self.path).name != self.path.name
        try:
            source = io.BytesIO(read_bytes(self.path)) if packed else self.path
            with pq.ParquetFile(source, metadata=self._metadata) as file:
                yield file
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise InputError(
                f"{self.path}: not a whole Parquet file ({str(error).strip()}). Save it again."
            ) from None


class NpzSheet(TypedSheet):
    """Its columns are the arrays that are as long as the target."""

    def __init__(self, path: Path, target: str) -> None:
        self.path = path
        self._arrays = _read_npz(path)
        self.header = [name for name, array in self._arrays.items() if array.ndim]
        self.rows = len(self._arrays[self.find(target)])
        self.header = [name for name in self.header if len(self._arrays[name]) == self.rows]

    def find(self, column: str) -> str:
        if column in self._arrays and column not in self.header:
            raise InputError(
                f"{self.path}, column {column!r}: its shape is {self._arrays[column].shape}. "
                "Give it one entry for each row of the target."
            )
        return super().find(column)

    def holds(self, column: str) -> Holds:
        return "numbers" if self.values(column).dtype.kind in "biuf" else "text"

    def values(self, column: str) -> Array:
        return self._arrays[self.find(column)]


def _count_values(metadata: Any, column: str) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(leaf) for group in groups for leaf in range(group.num_columns))
    return sum(
        chunk.num_values for chunk in chunks if chunk.path_in_schema.startswith(f"{column}.")
    )


def _read_npz(path: Path) -> dict[str, Array]:
    arrays, name = {}, ""
    try:
        with zipfile.ZipFile(io.BytesIO(read_bytes(path))) as archive:
            size = sum(member.file_size for member in archive.infolist())
            hold_to_limit(size, f"{path}: its arrays", "Use fewer rows.")
            for name in archive.namelist():
                with archive.open(name) as stream:
                    array = np.lib.format.read_array(stream, allow_pickle=False)
                arrays[name.removesuffix(".npy")] = array
    except InputError:
        raise
    except Exception as error:  # Each compression method and NumPy's parser have their own errors.
        place = f"{path}, column {name.removesuffix('.npy')!r}" if name else path
        raise InputError(
            f"{place}: it cannot be read ({error}). Save arrays of numbers or of str, "
            "not of objects, with numpy.savez."
        ) from None
    return arrays

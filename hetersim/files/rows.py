"""The rows below a CSV file's header, split into fields."""

import csv
import io
import textwrap
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from hetersim.errors import InputError
from hetersim.files.cells import Cells
from hetersim.files.layout import Layout, is_blank


def split_columns(path: Path, layout: Layout, body: bytes) -> list[Cells]:
    """The named columns, as text."""
    if not body or body.isspace():
        return []
    keys = [str(place) for place in range(len(layout.header))]
    quotes = body.count(b'"')
    if quotes % 2:
        _refuse_ragged(path, layout, body)
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=quotes > 0,
                invalid_row_handler=lambda row: "skip" if _is_aside(row.text) else "error",
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                include_columns=[
                    key for key, name in zip(keys, layout.header, strict=True) if name
                ],
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid as error:
        _refuse_ragged(path, layout, body)
        raise InputError(f"{path}: not a table ({str(error)[:200]}). Save it as CSV.") from None
    return [column.combine_chunks() for column in table.columns]


def _is_aside(line: str) -> bool:
    """Whether a line of the wrong length is blank or a comment, and not a damaged row."""
    return is_blank(line) or line.startswith(("# ", "#\t"))


def _refuse_ragged(path: Path, layout: Layout, body: bytes) -> None:
    names = textwrap.shorten(", ".join(layout.header), 80, placeholder=" …")
    for line, fields in numbered_rows(path, layout, body):
        if len(fields) != len(layout.header) and not _is_aside(layout.separator.join(fields)):
            raise InputError(
                f"{path}, line {line}: the row has {len(fields)} fields, not "
                f"{len(layout.header)} ({names}). Give each column one value, and put "
                f"quotes around a value that holds {layout.separator!r}."
            ) from None


def numbered_rows(path: Path, layout: Layout, body: bytes) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its fields, from Python's slower reader, which counts lines."""
    lines = io.TextIOWrapper(io.BytesIO(body), "utf-8", newline="")
    reader = csv.reader(lines, delimiter=layout.separator, strict=True)
    line = layout.line + 1
    try:
        for fields in reader:
            yield line, fields
            line = layout.line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: the row cannot be read ({error}). Check its quotes."
        ) from None

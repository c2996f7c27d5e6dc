"""The tables of many runs as one, with a column for each part of their labels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from hetersim.results.groups import cells_of
from hetersim.results.run import Run

if TYPE_CHECKING:
    import pandas as pd

_TEXT = pa.large_string()
_PROMISED = {
    "rounds": "round start_s end_s deadline_s outcome selected reported",
    "tasks": "round device device_class bits samples start_s end_s download_s compute_s upload_s "
    "bytes_down bytes_up energy_j outcome",
    "evals": "round time_s split accuracy loss cosine jain kl entropy worst_10",
    "clients": "round split device device_class samples accuracy loss",
}
"""The columns of a table that no run wrote, so that code which selects them still works."""


def joined(runs: Sequence[Run], name: str, columns: Sequence[str] | None = None) -> "pd.DataFrame":
    """Every run's rows of one table. A column that a run lacks is missing in its rows."""
    parts = [_decoded(run.table(name, columns)) for run in runs]
    labels = [
        {"variant": run.label.variant, "seed": run.label.seed, **dict(cell)}
        for run, cell in zip(runs, cells_of(runs), strict=True)
    ]
    owner = np.repeat(np.arange(len(runs)), [part.num_rows for part in parts])
    table = pa.Table.from_pylist(labels or [{"variant": "", "seed": 0}]).take(owner)
    written = [part for part in parts if part.num_rows] or [_empty(name, columns)]
    rows = pa.concat_tables(_devices_alike(written), promote_options="permissive")
    for column in rows.column_names:
        table = table.append_column(column, rows[column])
    frame: pd.DataFrame = table.to_pandas()
    return frame


def _decoded(table: pa.Table) -> pa.Table:
    """With plain text: categoricals make `groupby` invent empty groups."""
    for index, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type) or pa.types.is_string(field.type):
            table = _as_text(table, index)
    return table


def _devices_alike(parts: list[pa.Table]) -> list[pa.Table]:
    """Where any run names its devices, the others' numbers become text too."""
    places = [part.schema.get_field_index("device") for part in parts]
    pairs = list(zip(parts, places, strict=True))
    if not any(place >= 0 and part.field(place).type == _TEXT for part, place in pairs):
        return parts
    return [_as_text(part, place) if place >= 0 else part for part, place in pairs]


def _as_text(table: pa.Table, index: int) -> pa.Table:
    return table.set_column(index, table.field(index).name, table.column(index).cast(_TEXT))


def _empty(name: str, columns: Sequence[str] | None) -> pa.Table:
    text = ("outcome", "split", "device_class")
    names = [column for column in _PROMISED[name].split() if columns is None or column in columns]
    return pa.schema([(n, _TEXT if n in text else pa.float64()) for n in names]).empty_table()

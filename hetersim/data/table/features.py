"""A table's numeric inputs: which columns they are, and what is odd about them."""

import math
import re
from collections.abc import Mapping

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.data.table.columns import Columns
from hetersim.errors import InputError
from hetersim.scenario.schema.data import Table

_ROW_NUMBERS = re.compile(r"__index_level_\d+__|Unnamed: \d+")
"""The names under which pandas saves its index."""
_LISTED = 20


def feature_columns(table: Columns, data: Table, wants_text: bool) -> list[str]:
    """The columns that `data.features` lists, or else all others that a model can read."""
    taken = _taken(table, data)
    if data.features:
        columns = [table.find(column) for column in data.features]
        for column in columns:
            if column in taken:
                raise InputError(
                    f"{table.origin}, column {column!r}: it is already in data.{taken[column]}. "
                    "Remove it from data.features."
                )
            taken[column] = "features"
        return columns
    holds = {name: table.holds(name) for name in other_columns(table, data)}
    for kind in ("text",) if wants_text else ("images", "numbers"):
        if columns := [name for name in holds if holds[name] == kind]:
            return columns
    raise InputError(
        f"{table.origin}: no column other than {listed(list(taken))} holds "
        f"{'text' if wants_text else 'numbers'}. Add one, or set data.features."
    )


def other_columns(table: Columns, data: Table) -> list[str]:
    """All but the client, the target and pandas' row numbers."""
    taken, header = _taken(table, data), table.sheets[0].header
    return [name for name in header if name not in taken and not _ROW_NUMBERS.fullmatch(name)]


def _taken(table: Columns, data: Table) -> dict[str, str]:
    keys = ("client", "target")
    return {table.find(column): key for key in keys if (column := getattr(data, key))}


def is_constant(values: Array) -> bool:
    return bool((values == values[0]).all())


def matrix(columns: Mapping[str, Array], rows: Ints) -> Array:
    """The features side by side. A lone array keeps its shape, with images' channels last."""
    first, *others = columns.values()
    if others or first.ndim == 1:
        flat = [
            values[rows].reshape(len(rows), math.prod(values.shape[1:]))
            for values in columns.values()
        ]
        return np.concatenate(flat, axis=1)
    x = first[rows]
    if x.dtype == np.uint8 and x.ndim == 3:
        return x[..., None]
    if x.dtype == np.uint8 and x.ndim == 4 and x.shape[1] in (1, 3) and x.shape[3] > 4:
        return np.ascontiguousarray(x.transpose(0, 2, 3, 1))
    return x


def marker_doubts(columns: Mapping[str, Array]) -> tuple[str, ...]:
    """Point out a repeated negative whole number far below the rest, such as −200 or −9999."""
    suspects: dict[float, list[str]] = {}
    for name, values in columns.items():
        if values.ndim == 1 and (lowest := np.nanmin(values)) <= -9 and lowest % 1 == 0:
            rest = values[values > lowest]
            repeated = (values == lowest).sum() > 1
            if repeated and len(rest) and rest.min() - lowest > 3 * rest.std() > 0:
                suspects.setdefault(float(lowest), []).append(name)
    return tuple(
        f"{value:g} lies far below all other values of {listed(names)}. "
        f"If it means missing, set data.missing = [{value:g}]."
        for value, names in suspects.items()
    )


def listed(names: list[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(map(repr, names[:_LISTED])) + more

"""A table as a corpus: its complete rows, grouped by client and otherwise in their own order."""

from dataclasses import replace

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.data.corpus import Corpus
from hetersim.data.dataset import offsets_of
from hetersim.data.needs import Needs
from hetersim.data.table import features
from hetersim.data.table.columns import Columns
from hetersim.data.table.partition import is_series
from hetersim.data.table.rows import Reading
from hetersim.data.table.texts import read_text_column
from hetersim.scenario.schema.data import Table


def read_table(table: Columns, data: Table, needs: Needs) -> Corpus:
    reading = Reading(table, data, needs)
    if task := data.text or needs.text:
        return read_text_column(reading, task)
    inputs = features.feature_columns(table, data, wants_text=False)
    if len(inputs) == 1 and table.names_images(inputs[0]):
        reading.texts(inputs[0])
    elif len(inputs) > 1 or table.holds(inputs[0]) != "images":
        return _numbers(reading, inputs)
    rows, y = reading.rows_and_targets()
    return reading.corpus("images", rows, y, rows)


def _numbers(reading: Reading, inputs: list[str]) -> Corpus:
    data, needs = reading.data, reading.needs
    fix = "Remove it from data.features. To learn from text, list it alone and set data.text."
    columns = {name: reading.numbers(name, fix) for name in inputs}
    rows, y = reading.rows_and_targets()
    if not (data.image_shape or needs.image):  # Pixels may well be constant.
        columns = _varying(reading, columns, rows)
    if not data.features:
        reading.note(f"the features are {features.listed(list(columns))}.")
    for doubt in features.marker_doubts(columns | {reading.target: y}):
        reading.note(doubt)
    x = features.matrix(columns, rows)
    in_order = needs.regression or (not data.split and _is_series(reading, x, y, rows))
    return replace(reading.corpus("numbers", x, y, rows), in_order=in_order)


def _varying(reading: Reading, columns: dict[str, Array], rows: Ints) -> dict[str, Array]:
    """A constant column is an error if it was asked for, and is otherwise left out."""
    constant = [name for name, values in columns.items() if features.is_constant(values[rows])]
    if constant and (reading.data.features or len(constant) == len(columns)):
        raise reading.constant(constant[0], "List other columns in data.features.")
    if constant:
        reading.note(f"left out as constant: {features.listed(constant)}.")
    return {name: values for name, values in columns.items() if name not in constant}


def _is_series(reading: Reading, x: Array, y: Ints, rows: Ints) -> bool:
    owners = reading.holders[0][rows] if reading.holders else np.zeros(len(rows), np.int64)
    order = np.argsort(owners, kind="stable")
    offsets = offsets_of(np.unique(owners, return_counts=True)[1])
    if found := is_series(x[order], y[order], offsets):
        reading.note("the rows form a time series, so the last are held out (see data.split).")
    return found

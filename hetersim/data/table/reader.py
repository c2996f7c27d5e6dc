"""A table as a corpus: its complete rows, grouped by client and otherwise in their own order."""

from dataclasses import replace

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.data.corpus import Corpus
from hetersim.data.dataset import Split, hold_to_limit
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
    size = 4 * len(reading.table) * len(inputs)
    hold_to_limit(size, f"{reading.table.origin}: its features", "Use fewer rows or columns.")
    columns = {name: reading.numbers(name, fix) for name in inputs}
    rows, y = reading.rows_and_targets()
    if not (data.image_shape or needs.image):  # Pixels may well be constant.
        columns = _varying(reading, columns, rows)
    if not data.features:
        if rest := sorted({*features.other_columns(reading.table, data)} - {*inputs}):
            reading.note(f"left out as not numbers: {features.listed(rest)}.")
        reading.note(f"the features are {features.listed(list(columns))}.")
    for doubt in features.marker_doubts(columns | {reading.target: y}):
        reading.note(doubt)
    x = features.matrix(columns, rows)
    corpus = reading.corpus("numbers", x, y, rows)
    if needs.series or data.split:
        return replace(corpus, in_order=needs.series)
    if not is_series(corpus.splits["train"] if reading.holders else Split(x, y, np.r_[0, len(y)])):
        return corpus
    reading.note("the rows form a time series, so the last are held out (see data.split).")
    return replace(corpus, in_order=True, notes=tuple(reading.notes))


def _varying(reading: Reading, columns: dict[str, Array], rows: Ints) -> dict[str, Array]:
    """A constant column is an error if it was asked for, and is otherwise left out."""
    constant = [name for name, values in columns.items() if features.is_constant(values[rows])]
    if constant and (reading.data.features or len(constant) == len(columns)):
        raise reading.constant(constant[0], "List other columns in data.features.")
    if constant:
        reading.note(f"left out as constant: {features.listed(constant)}.")
    return {name: values for name, values in columns.items() if name not in constant}

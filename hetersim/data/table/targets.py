"""A table's target column, as numbers to estimate or as labels."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from hetersim.arrays import Array, Bools, Ints
from hetersim.data.needs import MAX_CLASSES, TO_ESTIMATE, label_problem, wrong_labels
from hetersim.data.table.columns import Columns
from hetersim.errors import InputError

_NO_LABEL = ("", "?", "na", "n/a", "#n/a", "nan", "null")
"""Fewer than for numbers, since `-` and `none` can well be labels."""


def absent_texts(texts: Sequence[str], missing: Collection[float | str]) -> Bools:
    """Which texts are empty, or one of the user's markers."""
    markers = {"", *missing}
    return np.array([text in markers or _number(text) in markers for text in texts])


def absent_labels(texts: Sequence[str], missing: Collection[float | str]) -> Bools:
    return absent_texts(texts, [*missing, *(text for text in texts if text.lower() in _NO_LABEL)])


def numbered_labels(
    table: Columns, column: str, codes: Array, texts: Sequence[str], rows: Ints, classes: int | None
) -> tuple[Ints, list[str]]:
    """The labels of `rows`, and what each number stands for if they were numbered here.

    Whole numbers are kept if they start at 0 or the model fixes its `classes`. Other labels are
    numbered in sorted order.
    """
    used, first, inverse = np.unique(codes[rows], return_index=True, return_inverse=True)
    labels = np.array([_number(texts[code]) for code in used])
    if not np.isfinite(labels).all():
        labels = np.array([texts[code] for code in used], object)
    elif len(fractions := np.flatnonzero(labels != np.rint(labels))):
        raise InputError(
            f"{table.place(rows[first[fractions[0]]], column)}: {labels[fractions[0]]:g} is no "
            f"label. Choose a target of whole numbers or text. {TO_ESTIMATE}"
        )
    elif classes or (labels.min() == 0 and labels.max() < MAX_CLASSES):
        if len(wrong := wrong_labels(labels, classes)):
            place = table.place(rows[first[wrong[0]]], column)
            raise InputError(f"{place}: {label_problem(labels[wrong[0]], classes)}")
        return labels.astype(np.int64)[inverse], []
    distinct, numbers = np.unique(labels, return_inverse=True)
    if len(distinct) > (limit := classes or MAX_CLASSES):
        raise InputError(
            f"{table.origin}, column {column!r}: it has {len(distinct):,} labels, but the model "
            f"can have at most {limit:,}. Choose another target or model."
        )
    order = [label if isinstance(label, str) else f"{label:.0f}" for label in distinct]
    return numbers[inverse], order


def _number(text: str) -> float:
    try:
        return math.nan if "_" in text else float(text.replace(",", "."))
    except ValueError:
        return math.nan

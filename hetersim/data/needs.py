"""What a model needs of its data."""

from dataclasses import dataclass, replace

import numpy as np

from hetersim.arrays import Floats, Ints
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.data import Stored, TextTask

MAX_CLASSES = 100_000
TO_ESTIMATE = (
    'To estimate a number, use model.kind = "lms", or a model of your own with '
    "data.regression = true."
)


@dataclass(frozen=True)
class Needs:
    regression: bool = False
    series: bool = False
    """Whether samples are taken to be in order of time."""
    classes: int | None = None
    """The number of labels, where the model fixes it."""
    image: tuple[int, ...] | None = None
    text: TextTask | None = None
    benchmark: str | None = None
    """The name that LEAF and the hub give to the model's data."""


_BUILT_IN = {
    "lms": Needs(regression=True, series=True),
    "femnist-cnn": Needs(classes=62, image=(28, 28, 1), benchmark="femnist"),
    "celeba-cnn": Needs(classes=2, image=(84, 84, 3), benchmark="celeba"),
    "shakespeare-lstm": Needs(text="next-character", benchmark="shakespeare"),
    "reddit-lstm": Needs(text="next-word", benchmark="reddit"),
}


def needs_of(scenario: Scenario) -> Needs:
    kind, data = scenario.model.kind, scenario.data
    needs = _BUILT_IN.get(kind, Needs()) if isinstance(kind, str) else Needs()
    return (
        replace(needs, regression=True) if isinstance(data, Stored) and data.regression else needs
    )


def wrong_labels(labels: Floats, classes: int | None) -> Ints:
    """The places of the labels that a model with `classes` of them could not predict."""
    return np.flatnonzero((labels < 0) | (labels >= (classes or MAX_CLASSES)) | (labels % 1 != 0))


def label_problem(label: float, classes: int | None) -> str:
    return (
        f"the label {label:g} is out of range. "
        f"This model needs whole numbers from 0 to {(classes or MAX_CLASSES) - 1}."
        + ("" if classes else f" {TO_ESTIMATE}")
    )

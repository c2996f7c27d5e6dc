"""What a model needs of its data."""

from dataclasses import dataclass

import numpy as np

from hetersim.arrays import Floats, Ints
from hetersim.scenario.schema.data import TextTask
from hetersim.scenario.schema.learning import Model

MAX_CLASSES = 100_000


@dataclass(frozen=True)
class Needs:
    regression: bool = False
    classes: int | None = None
    """The number of labels, where the model fixes it."""
    image: tuple[int, ...] | None = None
    text: TextTask | None = None
    benchmark: str | None = None
    """The name that LEAF and the hub give to the model's data."""


_BUILT_IN = {
    "lms": Needs(regression=True),
    "femnist-cnn": Needs(classes=62, image=(28, 28, 1), benchmark="femnist"),
    "celeba-cnn": Needs(classes=2, image=(84, 84, 3), benchmark="celeba"),
    "shakespeare-lstm": Needs(text="next-character", benchmark="shakespeare"),
    "reddit-lstm": Needs(text="next-word", benchmark="reddit"),
}


def needs_of(model: Model) -> Needs:
    return _BUILT_IN.get(model.kind, Needs()) if isinstance(model.kind, str) else Needs()


def wrong_labels(labels: Floats, classes: int | None) -> Ints:
    """The places of the labels that a model with `classes` of them could not predict."""
    return np.flatnonzero((labels < 0) | (labels >= (classes or MAX_CLASSES)) | (labels % 1 != 0))


def label_problem(label: float, classes: int | None) -> str:
    return (
        f"the label {label:g} is out of range. "
        f"This model needs whole numbers from 0 to {(classes or MAX_CLASSES) - 1}."
    )

"""The arrays that learners read, from the rows of each split. Only training rows are fitted."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hetersim.arrays import Array
from hetersim.data import text
from hetersim.data.corpus import Corpus
from hetersim.data.dataset import Dataset
from hetersim.data.images import is_ink_on_white
from hetersim.data.needs import Needs
from hetersim.data.scaling import scaled
from hetersim.errors import InputError
from hetersim.scenario.schema.data import Stored, Table


def encode_numbers(dataset: Dataset, data: Stored, needs: Needs) -> Dataset:
    """Pixels that are bytes stay so. Other numbers become float32, with any channels first."""
    shape = tuple(data.image_shape or needs.image or ())
    if _are_images(dataset.splits["train"].x, shape, data):
        dataset = _with_x(dataset, lambda x: x.reshape(-1, *shape))
    sample = dataset.splits["train"].x.shape[1:]
    if len(sample) == 3 and data.scale in (None, "none"):
        dataset = _encode_pixels(dataset, data)
    else:
        scale = data.scale or ("pooled" if isinstance(data, Table) or needs.regression else "none")
        dataset = replace(dataset, splits=scaled(dataset.splits, "x", scale))
        dataset = _with_x(dataset, lambda x: np.asarray(x, np.float32))
    if sample == shape and dataset.splits["train"].x.dtype != np.uint8:
        return _with_x(dataset, lambda x: np.ascontiguousarray(x.transpose(0, 3, 1, 2)))
    return dataset


def encode_quantities(dataset: Dataset, data: Stored) -> Dataset:
    """The targets of regression."""
    splits = scaled(dataset.splits, "y", data.scale or "pooled")
    splits = {name: replace(s, y=np.asarray(s.y, np.float32)) for name, s in splits.items()}
    return replace(dataset, splits=splits)


def _with_x(dataset: Dataset, change: Callable[[Array], Array]) -> Dataset:
    splits = {name: replace(split, x=change(split.x)) for name, split in dataset.splits.items()}
    return replace(dataset, splits=splits)


def _are_images(x: Array, shape: tuple[int, ...], data: Stored) -> bool:
    """Whether the samples are images of this shape, perhaps as flat rows."""
    if not shape:
        return False
    (height, width, channels), sample = shape, x.shape[1:]
    if sample in (shape, (math.prod(shape),)) or (*sample, 1) == shape:
        return True
    if data.image_shape and sample != (channels, height, width):
        raise InputError(
            f"data.image_shape is {list(shape)}, but a sample has shape {list(sample)}, and only "
            "image files are resized. Correct the key, or remove it."
        )
    return False


def _encode_pixels(dataset: Dataset, data: Stored) -> Dataset:
    whole = _are_bytes([split.x for split in dataset.splits.values()])
    dataset = _with_x(dataset, lambda x: np.asarray(x, np.uint8 if whole else np.float32))
    unasked = data.invert is None and whole and is_ink_on_white(dataset.splits["train"].x)
    if data.invert or unasked:
        dataset = _with_x(dataset, lambda x: np.subtract(255 if whole else 1, x, out=x))
    note = "Images were inverted, so their background is 0 (see data.invert)."
    return replace(dataset, notes=(*dataset.notes, note)) if unasked else dataset


def _are_bytes(arrays: list[Array]) -> bool:
    """Whether channels come last and hold whole numbers up to 255, and not only 0 and 1."""
    if arrays[0].dtype == np.uint8:
        return True
    fit = (x.shape[3] in (1, 3) and x.min() >= 0 and (x % 1 == 0).all() for x in arrays)
    return all(fit) and bool(1 < max(x.max() for x in arrays) <= 255)


def encode_words(dataset: Dataset, corpus: Corpus, data: Stored) -> Dataset:
    train = dataset.splits["train"]
    predicts_words = train.y.ndim == 2
    counts = text.token_counts([train.x, train.y][: 1 + predicts_words], len(corpus.lexicon))
    table = text.commonest(counts, corpus.lexicon.__getitem__, data.vocabulary)
    splits = text.renumbered(dataset.splits, table, predicts_words)
    dataset = replace(dataset, splits=splits, vocabulary=data.vocabulary)
    if predicts_words:
        return replace(dataset, classes=data.vocabulary, unknown=text.UNKNOWN)
    return dataset


def encode_characters(dataset: Dataset, data: Stored, needs: Needs) -> Dataset:
    """LEAF's alphabet if the model or the training text is made for it, or else a fitted one."""
    arrays = [array for split in dataset.splits.values() for array in (split.x, split.y)]
    points = max(128, 1 + max(int(array.max(initial=0)) for array in arrays))
    train = dataset.splits["train"]
    counts = text.token_counts([train.x, train.y], points)
    foreign = 1 - counts[list(map(ord, text.ALPHABET))].sum() / counts.sum()
    if foreign and needs.text != "next-character":
        table = text.commonest(counts, chr, data.vocabulary)
        size, unknown = int(table.max()) + 1, text.UNKNOWN
    else:
        dataset = replace(dataset, notes=dataset.notes + _foreign_note(foreign))
        table, size, unknown = text.alphabet_table(points), len(text.ALPHABET), None
    splits = text.renumbered(dataset.splits, table, targets=True)
    return replace(dataset, splits=splits, classes=size, vocabulary=size, unknown=unknown)


def _foreign_note(share: float) -> tuple[str, ...]:
    fact = f"{100 * share:.2g}% of the training text is outside the model's 80 characters"
    if share > 0.05:
        raise InputError(f"model.kind: {fact}. Use a model of your own, which gets its alphabet.")
    return (f"{fact}, and is read as spaces.",) if share else ()

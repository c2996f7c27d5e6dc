"""The arrays that learners read, from the rows of each split. Only training rows are fitted."""

import math
from dataclasses import replace

import numpy as np

from hetersim.arrays import Array
from hetersim.data import text
from hetersim.data.corpus import Corpus
from hetersim.data.dataset import Dataset, Split
from hetersim.data.images import is_ink_on_white
from hetersim.data.needs import Needs
from hetersim.data.scaling import scaled
from hetersim.errors import InputError
from hetersim.scenario.schema.data import Stored, Table


def encode_numbers(dataset: Dataset, data: Stored, needs: Needs) -> Dataset:
    """Bytes in rows, columns and channels are pixels. Other numbers become float32."""
    splits = dict(dataset.splits)
    shape = data.image_shape or needs.image
    if shape and splits["train"].x.ndim < 4 and splits["train"].x[0].size == math.prod(shape):
        splits = {name: replace(s, x=s.x.reshape(-1, *shape)) for name, s in splits.items()}
    if splits["train"].x.ndim == 4 and data.scale in (None, "none") and not needs.regression:
        return _encode_pixels(replace(dataset, splits=splits), data)
    scale = data.scale or ("pooled" if isinstance(data, Table) or needs.regression else "none")
    if scale != "none":
        splits = scaled(splits, scale == "client", needs.regression)
    y_type = np.float32 if needs.regression else np.int64
    return replace(dataset, splits={name: _cast(s, y_type) for name, s in splits.items()})


def _cast(split: Split, y_type: type) -> Split:
    return Split(np.asarray(split.x, np.float32), np.asarray(split.y, y_type), split.offsets)


def _encode_pixels(dataset: Dataset, data: Stored) -> Dataset:
    whole = _are_bytes([split.x for split in dataset.splits.values()])
    x_type = np.uint8 if whole else np.float32
    splits = {name: replace(s, x=np.asarray(s.x, x_type)) for name, s in dataset.splits.items()}
    notes = dataset.notes
    if data.invert or (data.invert is None and whole and is_ink_on_white(splits["train"].x)):
        for split in splits.values():
            np.subtract(255 if whole else 1, split.x, out=split.x)
        if not data.invert:
            notes += ("Images were inverted, so their background is 0 (see data.invert).",)
    return replace(dataset, splits=splits, notes=notes)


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

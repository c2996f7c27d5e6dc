"""From a corpus to a data set: choose clients, hold samples out, then fit and encode."""

from dataclasses import replace

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.data.corpus import Corpus
from hetersim.data.dataset import Dataset, Split, offsets_of
from hetersim.data.encode import encode_characters, encode_numbers, encode_quantities, encode_words
from hetersim.data.holdout import Rows, plan_splits
from hetersim.data.images import Album, decoded
from hetersim.data.needs import Needs
from hetersim.errors import InputError
from hetersim.scenario.schema.data import Stored

_NAMED = 3


def finish(
    corpus: Corpus, album: Album, data: Stored, needs: Needs, timing_only: bool, origin: str
) -> Dataset:
    """`origin` names the data in messages. A timing-only run gets no samples."""
    if needs.regression and corpus.splits["train"].y.dtype.kind != "f":
        raise InputError(
            f"{origin}: its targets are text, but the model is to estimate numbers. "
            "Choose other data or another model, and remove any data.regression."
        )
    plan, chosen = plan_splits(corpus, data)
    _check_filled(plan, origin)
    sizes, names = plan["train"].sizes, None if corpus.names is None else corpus.names[chosen]
    notes = (*corpus.notes, *_empty_note(sizes, names))
    splits = {name: _gathered(corpus, rows) for name, rows in plan.items()}
    dataset = Dataset(sizes, splits, classes=_classes(corpus, needs), names=names, notes=notes)
    if corpus.content == "images":
        if timing_only:  # One picture shows their shape.
            splits = {"train": replace(splits["train"], x=splits["train"].x[:1])}
        dataset = replace(dataset, splits=decoded(splits, album, data.image_shape or needs.image))
    match corpus.content:
        case "numbers" | "images":
            dataset = encode_numbers(dataset, data, needs)
        case "words":
            dataset = encode_words(dataset, corpus, data)
        case "characters":
            dataset = encode_characters(dataset, data, needs)
    if needs.regression:
        dataset = encode_quantities(dataset, data)
    x = dataset.splits["train"].x
    dataset = replace(dataset, shape=x.shape[1:], images=x.dtype == np.uint8)
    return replace(dataset, splits={} if timing_only else dataset.splits)


def _gathered(corpus: Corpus, rows: Rows) -> Split:
    source = corpus.splits[rows.source]
    return Split(source.x.take(rows.numbers, 0), source.y[rows.numbers], offsets_of(rows.sizes))


def _classes(corpus: Corpus, needs: Needs) -> int | None:
    if needs.regression:
        return None
    highest = max(int(split.y.max(initial=0)) for split in corpus.splits.values())
    return needs.classes or max(2, highest + 1)


def _check_filled(plan: dict[str, Rows], origin: str) -> None:
    for name, rows in plan.items():
        if not len(rows.numbers):
            fix = (
                "Give clients more samples, or use fewer clients for the same rows."
                if rows.source != name
                else "Add some, or raise data.clients."
            )
            raise InputError(f"{origin}: no client has samples for the {name} split. {fix}")


def _empty_note(sizes: Ints, names: Array | None) -> tuple[str, ...]:
    empty = np.flatnonzero(sizes == 0)
    if not len(empty):
        return ()
    listed = ", ".join(map(repr, (empty if names is None else names[empty])[:_NAMED].tolist()))
    more = " and others" if len(empty) > _NAMED else ""
    return (
        f"Clients with no training samples are never selected: {len(empty):,} of {len(sizes):,} "
        f"({listed}{more}).",
    )

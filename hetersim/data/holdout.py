"""Which of a corpus's rows go to which split. No row goes to two."""

from typing import NamedTuple

import numpy as np

from hetersim.arrays import Bools, Ints
from hetersim.data.corpus import Corpus
from hetersim.data.dataset import offsets_of
from hetersim.data.draws import Draw, generator_for
from hetersim.data.sizes import held_out
from hetersim.scenario.schema.data import Stored


class Rows(NamedTuple):
    """Rows of one of a corpus's splits, in their own order, client after client."""

    source: str
    numbers: Ints
    sizes: Ints


def plan_splits(corpus: Corpus, data: Stored) -> tuple[dict[str, Rows], Bools]:
    """The rows of each split, and which of the corpus's clients they are for."""
    plan = {
        name: Rows(name, np.arange(len(split.y)), split.sizes)
        for name, split in corpus.splits.items()
    }
    cuts = [("validation", data.validation_fraction, Draw.VALIDATION)]
    if "test" not in plan:
        cuts.insert(0, ("test", data.test_fraction, Draw.TEST))
    for name, fraction, draw in cuts:
        if fraction:
            shuffler = None if by_position(corpus, data) else generator_for(draw, data.seed)
            plan["train"], plan[name] = _cut(plan["train"], fraction, _gap(corpus), shuffler)
    chosen = _choose(len(plan["train"].sizes), data)
    return {name: _of_clients(rows, chosen) for name, rows in plan.items()}, chosen


def by_position(corpus: Corpus, data: Stored) -> bool:
    if corpus.content == "characters":
        return True
    return data.split == "position" if data.split else corpus.in_order


def _gap(corpus: Corpus) -> int:
    """Rows to skip at a cut, so that sliding windows on its two sides share no character."""
    return corpus.splits["train"].x.shape[1] if corpus.content == "characters" else 0


def _cut(
    rows: Rows, fraction: float, gap: int, shuffler: np.random.Generator | None
) -> tuple[Rows, Rows]:
    """The rows kept and the rows held out. A client too small to spare any keeps them all."""
    held = held_out(np.maximum(rows.sizes - gap, 0), fraction)
    kept = rows.sizes - held - gap * (held > 0)
    client = np.repeat(np.arange(len(held)), rows.sizes)
    rank = np.arange(len(client)) - offsets_of(rows.sizes)[client]
    if shuffler is not None:
        rank = rank[np.argsort(client + shuffler.random(len(client)) / 2, kind="stable")]
    return (
        Rows(rows.source, rows.numbers[rank < kept[client]], kept),
        Rows(rows.source, rows.numbers[rank >= (rows.sizes - held)[client]], held),
    )


def _choose(clients: int, data: Stored) -> Bools:
    """A smaller `data.clients` gives some of the clients that a larger one gives."""
    order = generator_for(Draw.CLIENTS, data.seed).permutation(clients)
    return order < (data.clients or clients)


def _of_clients(rows: Rows, chosen: Bools) -> Rows:
    return Rows(rows.source, rows.numbers[np.repeat(chosen, rows.sizes)], rows.sizes[chosen])

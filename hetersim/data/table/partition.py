"""Who holds each row of a table, and whether its rows form a time series."""

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.data.dataset import Split
from hetersim.data.draws import Draw, generator_for
from hetersim.data.scaling import group_means
from hetersim.errors import InputError
from hetersim.scenario.schema.data import Table

_CLIENTS = 10
_BINS = 10
_ROWS_TRIED, _COLUMNS_TRIED = 100_000, 64


def deal(data: Table, y: Array) -> tuple[Ints, int]:
    """Each row's client, and the number of clients."""
    rows, clients = len(y), data.clients or _CLIENTS
    if clients > rows:
        raise InputError(
            f"{data.path}: {rows:,} rows are too few for {clients:,} clients. Lower data.clients."
        )
    generator = generator_for(Draw.PARTITION, data.seed)
    if data.partition == "blocks":
        return np.arange(rows) * clients // rows, clients
    if data.partition == "iid":
        # As cards are dealt, one each a turn: all clients' last rows are then the table's last.
        turns = np.tile(np.arange(clients), (-(-rows // clients), 1))
        return generator.permuted(turns, axis=1).ravel()[:rows], clients
    y, owners = _as_labels(y), np.empty(rows, np.int64)
    order = np.argsort(y, kind="stable")
    for alike in np.split(order, np.flatnonzero(np.diff(y[order])) + 1):
        shares = generator.dirichlet(np.full(clients, data.alpha))
        owners[alike] = generator.choice(clients, len(alike), p=shares)
    return owners, clients


def is_series(split: Split) -> bool:
    """Whether, in each client, most features correlate above 0.5 from one row to the next.

    Rows that are sorted by target do so too, but their last rows would make no fair test.
    """
    y, sizes = _as_labels(split.y), split.sizes
    owners = np.arange(len(sizes)).repeat(sizes)
    within = np.diff(owners) == 0
    runs = (np.diff(y) != 0)[within].sum() + len(sizes)
    if runs <= len(np.unique(owners * (y.max() + 1) + y)):
        return False
    x, offsets = split.x.reshape(len(y), -1), split.offsets.clip(max=_ROWS_TRIED)
    x = x[:_ROWS_TRIED, :: -(-x.shape[1] // _COLUMNS_TRIED)].astype(np.float64)
    x -= group_means(x, offsets).repeat(np.diff(offsets), axis=0)
    together = np.einsum("ij,ij,i->j", x[1:], x[:-1], within[: len(x) - 1])
    power = np.einsum("ij,ij->j", x, x)
    return bool(2 * (together > 0.5 * power).sum() >= max(1, (power > 0).sum()))


def _as_labels(y: Array) -> Ints:
    """Labels as they are, and numbers by their decile."""
    return np.digitize(y, np.quantile(y, np.arange(1, _BINS) / _BINS)) if y.dtype.kind == "f" else y

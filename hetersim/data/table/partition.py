"""Who holds each row of a table, and whether its rows form a time series."""

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.data.draws import Draw, generator_for
from hetersim.data.scaling import group_means
from hetersim.errors import InputError
from hetersim.scenario.schema.data import Table

_CLIENTS = 10
_BINS = 10
_COLUMNS_TRIED = 64


def deal(data: Table, y: Array, regression: bool) -> tuple[Ints, int]:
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
    if regression:
        y = np.digitize(y, np.quantile(y, np.arange(1, _BINS) / _BINS))
    owners = np.empty(rows, np.int64)
    order = np.argsort(y, kind="stable")
    for alike in np.split(order, np.flatnonzero(np.diff(y[order])) + 1):
        shares = generator.dirichlet(np.full(clients, data.alpha))
        owners[alike] = generator.choice(clients, len(alike), p=shares)
    return owners, clients


def is_series(x: Array, y: Ints, offsets: Ints) -> bool:
    """Whether, in each client, most features correlate above 0.5 from one row to the next.

    Rows that are sorted by label do so too, but their last rows would make no fair test.
    """
    sizes = np.diff(offsets)
    owners = np.arange(len(sizes)).repeat(sizes)
    within = np.diff(owners) == 0
    runs = (np.diff(y) != 0)[within].sum() + len(sizes)
    if runs <= len(np.unique(owners * (y.max() + 1) + y)):
        return False
    x = x.reshape(len(x), -1)
    x = x[:, :: -(-x.shape[1] // _COLUMNS_TRIED)].astype(np.float64)
    x -= group_means(x, offsets).repeat(sizes, axis=0)
    together = np.einsum("ij,ij,i->j", x[1:], x[:-1], within)
    power = np.einsum("ij,ij->j", x, x)
    return bool(2 * (together > 0.5 * power).sum() >= max(1, (power > 0).sum()))

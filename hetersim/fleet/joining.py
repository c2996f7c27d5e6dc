"""Which row of a devices file serves which client of the data."""

from typing import TypeAlias

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.errors import InputError
from hetersim.fleet.names import match_names

Join: TypeAlias = tuple[Ints, Array | None, tuple[str, ...]]
"""Each client's row and device name, and the notes."""


def join_devices(devices: Array, clients: int, names: Array | None, path: str) -> Join:
    """By name where all match, else in order."""
    rows = match_names(names, clients, devices)
    unmatched = np.flatnonzero(rows < 0)
    if names is not None and 0 < len(unmatched) < clients:
        raise InputError(
            f"{path}: some devices are named after clients, but {len(unmatched):,} clients, such "
            f"as {str(names[unmatched[0]])!r}, have none. Add them, or rename all the devices."
        )
    if len(unmatched):
        rows = np.arange(clients) % len(devices)
    return rows, _names(devices, rows), _notes(len(devices), clients, path)


def join_log(devices: Array, logged: Ints, samples: Ints, names: Array | None, path: str) -> Join:
    """Clients that a log names get their own rows, and the others take its rows in turn.

    Those go in the order of their samples, which keeps any tie between speed and size in the log.
    """
    rows, clients = match_names(names, len(samples), devices), len(samples)
    found = rows >= 0
    if names is None and 2 * (logged[rows[found]] == samples[found]).sum() < found.sum():
        found[:] = False  # the numbers matched by chance
    others = np.flatnonzero(~found)
    in_turn = np.arange(len(others)) % len(devices)
    turn_of = np.empty_like(in_turn)
    turn_of[np.argsort(samples[others], stable=True)] = np.argsort(logged[in_turn], stable=True)
    rows[others] = in_turn[turn_of]
    if not found.any():
        return rows, _names(devices, in_turn)[turn_of], _notes(len(devices), clients, path)
    note = f"{path}: {len(others):,} of {clients:,} clients are not in it, and copy its devices."
    return rows, names, (note,) if len(others) else ()


def _names(devices: Array, rows: Ints) -> Array:
    """Rows that come round again are `NAME#2` and so on."""
    joined: Array = devices[rows]
    if len(rows) > len(devices):
        text = np.dtypes.StringDType()
        turn = (np.arange(len(devices), len(rows)) // len(devices) + 1).astype(text)
        joined = joined.astype(text)
        joined[len(devices) :] += "#" + turn
    return joined


def _notes(devices: int, clients: int, path: str) -> tuple[str, ...]:
    if devices > clients:
        return (f"{path}: the data's {clients:,} clients use as many of its devices.",)
    if devices < clients:
        return (f"{path}: its {devices:,} devices repeat to serve {clients:,} clients.",)
    return ()

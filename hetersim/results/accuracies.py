"""Clients' accuracies from a CSV file that any other tool has made."""

import os
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from hetersim.arrays import Array, Bools, Floats, Ints
from hetersim.errors import InputError
from hetersim.files.cells import matches
from hetersim.files.csv import CsvTable, read_csv
from hetersim.files.layout import fold
from hetersim.files.source import plain_name
from hetersim.results.fairness import fairness as measures
from hetersim.results.overview import counted
from hetersim.results.parts import FinishedRun
from hetersim.results.results import Results
from hetersim.results.run import Digest, Label

NAMES = {
    "accuracy": (
        "accuracy",
        "acc",
        "test_accuracy",
        "test_acc",
        "accuracy_pct",
        "accuracy_percent",
    ),
    "client": ("client", "client_id", "cid", "device", "device_id", "user", "user_id"),
    "variant": ("variant", "method", "algorithm", "strategy"),
    "seed": ("seed", "run", "trial", "repeat"),
    "round": ("round", "round_number", "server_round"),
    "split": ("split", "set"),
    "device_class": ("device_class", "class", "group"),
    "samples": ("samples", "num_samples", "num_examples"),
}
"""What each column may be called. Only `accuracy` is needed."""


def fairness(accuracies: ArrayLike | str | os.PathLike[str]) -> dict[str, float]:
    """`accuracy`, `cosine`, `jain`, `kl`, `entropy` and `worst_10`; NaN where undefined.

    Give one accuracy for each client, or a CSV file that holds one run's.
    """
    if not isinstance(accuracies, str | os.PathLike):
        return measures(accuracies)
    results = read_accuracies(accuracies)
    if len(results.runs) > 1:
        raise InputError(
            f"{os.fspath(accuracies)}: it holds {results.overview.extent}, whose clients must not "
            "be pooled. Use hetersim.read_accuracies(path).summary."
        )
    found = results.runs[0].digest.metrics
    return {name: found.get(name, absent) for name, absent in measures([]).items()}


def read_accuracies(path: str | os.PathLike[str]) -> Results:
    """A run for each variant and seed in the file, judged at its last round."""
    file = Path(path).expanduser()
    table = read_csv(file, expect=[name for names in NAMES.values() for name in names])
    header = {key: next((n for n in names if n in table), "") for key, names in NAMES.items()}
    header["accuracy"] = header["accuracy"] or table.find("accuracy")
    name = plain_name(file).stem
    variant = _kinds(table, header["variant"], name)
    seed, number = (_whole(table, header[key]) for key in ("seed", "round"))
    accuracy, notes = _shares(table, header["accuracy"], variant)
    tested = _test_rows(table, header["split"])
    used = tested & ~np.isnan(accuracy)
    if not used.any():
        raise InputError(f"{file}: no test row has a number in {header['accuracy']!r}. Fill it in.")
    if missing := int(tested.sum() - used.sum()):
        notes.append(f"{file.name}: left out {counted(missing, 'row')} with no accuracy.")
    known = {table.find(column) for column in header.values() if column}
    if ignored := [repr(column) for column in table.header if column not in known]:
        notes.append(
            f"{file.name}: ignored {counted(len(ignored), 'column')}: {', '.join(ignored[:8])}."
        )
    keys = _combined(np.unique(variant, return_inverse=True)[1], seed)
    columns = {"round": number, "accuracy": accuracy} | _of_clients(
        table, header, keys, number, used
    )
    runs = [
        _run(
            Label(str(variant[rows[0]]), int(seed[rows[0]])),
            {n: c[rows] for n, c in columns.items()},
        )
        for rows in sorted(_parts(np.flatnonzero(used), keys), key=lambda rows: rows[0])
    ]
    runs[0] = replace(runs[0], digest=replace(runs[0].digest, notes=tuple(notes)))
    return Results(runs, name, f"Clients' accuracies from {file.name}.")


def _texts(table: CsvTable, column: str, default: str) -> Array:
    if not column:
        return np.full(len(table), default)
    codes, texts = table.labels(column)
    table.require((texts != "")[codes], column, "names nothing. Fill it in on every row.")
    named: Array = texts.astype(str)[codes]
    return named


def _kinds(table: CsvTable, column: str, default: str) -> Array:
    """Names of variants or classes. A slip in spelling must not split one in two."""
    texts = _texts(table, column, default)
    spellings: dict[str, str] = {}
    for text in table.labels(column)[1] if column else ():
        bare = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")
        first = spellings.setdefault(bare, text)
        if first != text:
            table.require(
                texts != text, column, f"is nearly {first!r}. Spell them alike, or more apart."
            )
    return texts


def _whole(table: CsvTable, column: str) -> Ints:
    values = table.numbers(column) if column else np.zeros(len(table))
    whole = (values == values.round()) & (values >= 0) & (values <= 2**53)
    table.require(whole, column, "is not a whole number from 0 up. Correct it.")
    return values.astype(np.int64)


def _shares(table: CsvTable, column: str, variant: Array) -> tuple[Floats, list[str]]:
    """The accuracies from 0 to 1, whether they are written so or as percentages."""
    values = table.numbers(column, optional=True, unit="%")
    table.require(
        ~((values < 0) | (values > 100)), column, "is no accuracy. Give 0 to 1, or 0 to 100%."
    )
    signed = matches(table.cells(column), "%$")
    heading = table.find(column)
    if "%" in heading or fold(heading).endswith(("pct", "percent")) or signed.any():
        clear = signed | ~(values > 0) | (not signed.any())
        table.require(clear, column, "has no % sign, but other rows do. Write them all alike.")
        return values / 100, []
    if not (values > 1).any():
        return values, []
    # One slip among shares, or one variant in shares, must not be divided by 100 unseen.
    if np.median(values[values > 0]) <= 1:
        table.require(~(values > 1), column, "is above 1, but most rows are shares. Use one scale.")
    low = (values > 0) & ~np.isin(variant, np.unique(variant[values > 1]))
    problem = "is in a variant that never passes 1, but others are percentages. Use one scale"
    table.require(~low, column, f"{problem}, and if it is percent, head the column 'accuracy (%)'.")
    return values / 100, [f"{table.path.name}: accuracies pass 1, so they are read as percentages."]


def _test_rows(table: CsvTable, column: str) -> Bools:
    """The rows of the test split, or of the only split."""
    splits = np.char.lower(_texts(table, column, "test"))
    tested: Bools = (splits == "test") | (splits == splits[0]).all()
    if not tested.any():
        table.refuse(0, column, "is one of several splits, and none is 'test'. Keep only one.")
    return tested


def _of_clients(
    table: CsvTable, header: dict[str, str], runs: Ints, number: Ints, used: Bools
) -> dict[str, Array]:
    """The columns that describe clients. No client may be counted twice."""
    columns: dict[str, Array] = {"device": np.arange(len(table))}
    if column := header["client"]:
        columns["device"] = _texts(table, column, "")
        keys = _combined(_combined(runs, number), table.labels(column)[0])
        first = ~used
        first[np.flatnonzero(used)[np.unique(keys[used], return_index=True)[1]]] = True
        fix = "Tell the rows apart with a variant, seed, round or split column."
        table.require(first, column, f"appears twice in one evaluation. {fix}")
    if column := header["device_class"]:
        columns["device_class"] = _kinds(table, column, "")
    if column := header["samples"]:
        columns["samples"] = table.numbers(column, optional=True)
        table.require(~used | (columns["samples"] >= 0), column, "is no count. Give 0 or more.")
    return columns


def _combined(first: Ints, second: Ints) -> Ints:
    """One small code for each distinct pair."""
    codes = np.unique(second, return_inverse=True)[1]
    return np.unique(first * len(codes) + codes, return_inverse=True)[1]


def _parts(rows: Ints, keys: Ints) -> list[Ints]:
    """The rows, split by their keys in rising order."""
    rows = rows[np.argsort(keys[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(keys[rows])) + 1)


def _run(label: Label, columns: dict[str, Array]) -> FinishedRun:
    accuracy, number = columns["accuracy"], columns["round"]
    rounds = _parts(np.arange(len(number)), number)
    evals = [{"round": number[r[0]], "split": "test", **measures(accuracy[r])} for r in rounds]
    last = {name: column[rounds[-1]] for name, column in columns.items()}
    metrics = measures(last["accuracy"])
    if "samples" in last and last["samples"].any():
        metrics["weighted_accuracy"] = float(np.average(last["accuracy"], weights=last["samples"]))
    for name in dict.fromkeys(last.get("device_class", ())):
        metrics[f"accuracy/{name}"] = float(last["accuracy"][last["device_class"] == name].mean())
    clients = pa.table(columns | {"split": np.full(len(number), "test")})
    digest = Digest({name: value for name, value in metrics.items() if not np.isnan(value)})
    curve = [pa.Table.from_pylist(evals)] if len(evals) > 1 else []
    return FinishedRun(label, digest, {}, {"evals": [*curve], "clients": [clients]})

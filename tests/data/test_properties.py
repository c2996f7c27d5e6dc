"""Seeded random files: a whole one is read exactly, and a damaged one is never a traceback."""

import csv
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data_support import load, numbered, png, write_csv, write_leaf

from hetersim.errors import InputError

CASES = 25
NAMES = ["007", "7", "NA", "a,b", 'say "hi"', "two\nlines", "Zoë", "x;y", "1e3", "# 1", "a\tb"]
LABELS = ["cat", "-", "none", "1,5", "été", "a|b"]


def random_column(rng, rows):
    match rng.integers(4):
        case 0:
            values = rng.integers(-2000, 2000, rows).astype(float)
        case 1:
            values = rng.normal(0, 10.0 ** rng.integers(-6, 7), rows)
        case 2:
            values = rng.normal(0, 100, rows).round(2)
        case _:
            values = rng.permutation(rows) % 2 == 0
            return values if rng.integers(2) else values.astype(float)
    values[4:][rng.random(rows - 4) < 0.1] = np.nan
    return values


def save_as_csv(file, columns, rng):
    separator = rng.choice([",", ";", "\t"])
    mark, marker = rng.choice([".", "." if separator == "," else ","]), rng.choice(["", "NA", "?"])

    def cell(value):
        if not isinstance(value, float):
            return value
        return marker if np.isnan(value) else str(value).removesuffix(".0").replace(".", mark)

    writer = csv.writer(
        stream := io.StringIO(),
        delimiter=separator,
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]).item(),
        lineterminator=rng.choice(["\n", "\r\n"]),
    )
    writer.writerows([["Survey of 2024"], []] * rng.integers(2) + [list(columns)])
    writer.writerows(
        map(cell, row) for row in zip(*(c.tolist() for c in columns.values()), strict=True)
    )
    file.write_bytes(stream.getvalue().encode(rng.choice(["utf-8", "utf-8-sig"])))


@pytest.mark.parametrize("suffix", ["csv", "parquet", "npz"])
def test_a_table_is_read_as_it_was_written(tmp_path, suffix):
    for case in range(CASES):
        rng, file = np.random.default_rng(case), tmp_path / f"{case}.{suffix}"
        rows = rng.integers(6, 40)
        features = {f"f {k}": random_column(rng, rows) for k in range(rng.integers(1, 4))}
        who, y = rng.choice(NAMES, rows), np.r_[LABELS[:2], rng.choice(LABELS, rows - 2)]
        columns = features | {"who": who, "y": y}
        columns = {name: columns[name] for name in rng.permutation(list(columns)).tolist()}
        if suffix == "csv":
            save_as_csv(file, columns, rng)
        elif suffix == "npz":
            np.savez(file, **columns)
        else:
            pq.write_table(pa.table(columns), file, row_group_size=7)
        data = load("table", file, target="y", client="who", scale="none", test_fraction=0)
        x = np.column_stack([columns[name] for name in columns if name in features])
        whole = ~np.isnan(x).any(1)
        rows = np.concatenate([np.flatnonzero(whole & (who == name)) for name in data.names])
        assert len(rows) == whole.sum(), case
        assert np.array_equal(data.splits["train"].x, x[rows].astype(np.float32)), case
        assert np.array_equal(data.splits["train"].y, np.unique(y[rows], return_inverse=True)[1])


def test_a_leaf_file_is_read_as_it_was_written(tmp_path):
    for case in range(CASES):
        rng = np.random.default_rng(case)
        shape, names = rng.integers(1, 5, rng.integers(1, 4)), rng.permutation(NAMES)[:4].tolist()
        sizes = rng.permutation(5)[:4]
        x = {name: rng.normal(size=(size, *shape)) for name, size in zip(names, sizes, strict=True)}
        y = {name: rng.integers(9, size=len(x[name])) for name in names}
        clients = {name: (x[name].tolist(), (y[name] * 1.0).tolist()) for name in names}
        file = write_leaf(tmp_path / f"{case}.json", clients)
        style = {"indent": [None, 1][case % 2], "sort_keys": case % 3, "ensure_ascii": case % 5}
        file.write_text(json.dumps(json.loads(file.read_text()), **style), "utf-8")
        data = load("leaf", file, test_fraction=0)
        assert (data.names.tolist(), data.sizes.tolist()) == (names, sizes.tolist())
        assert np.array_equal(data.splits["train"].x, np.float32(np.concatenate([*x.values()])))
        assert np.array_equal(data.splits["train"].y, np.concatenate([*y.values()]))


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "images.parquet", "t.npz", "t.json"])
def test_a_damaged_file_gives_finite_data_or_a_message(tmp_path, name):
    file, keys = tmp_path / name, {"target": "y", "client": "who"}
    columns = {"who": list("abab"), "a": [1.5, 2, 3, 4], "y": [0, 1, 1, 0]}
    if name == "t.csv":
        write_csv(file, **columns)
    elif name == "t.npz":
        np.savez_compressed(file, **columns)
    elif name == "t.json":
        write_leaf(file, {"a": numbered(0, 3), "b": numbered(3, 2)})
    else:
        images = {"a": [png(level, (2, 2)) for level in range(4)]} if "images" in name else {}
        pq.write_table(pa.table(columns | images), file, compression="none")
    whole, rng = file.read_bytes(), np.random.default_rng(0)
    for _ in range(2 * CASES):
        at = rng.integers(len(whole))
        other = bytes([rng.choice([rng.integers(256), rng.choice(list(b'",\n[]{}e-0'))])])
        file.write_bytes(whole[:at] + other + whole[at + (rng.random() < 0.9) :])
        try:
            data = load("leaf", file) if name == "t.json" else load("table", file, **keys)
        except InputError as error:
            assert name in str(error)
        else:
            assert all(np.isfinite(split.x).all() for split in data.splits.values())

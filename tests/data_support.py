"""Small data sets in each format, and a way to load them."""

import gzip
import io
import json

import numpy as np
from PIL import Image

from hetersim.data.load import load_data

from support import scenario


def load(kind, path=None, *, model="logistic", timing_only=False, **keys):
    data = {"kind": kind, **keys} | ({} if path is None else {"path": str(path)})
    return load_data(scenario(data=data, model={"kind": model}), timing_only)


def write_leaf(file, clients, **extra):
    """`clients` maps each name to its x and y. `num_samples` is wrong on purpose."""
    document = {
        "users": list(clients),
        "num_samples": [999] * len(clients),
        "user_data": {name: {"x": x, "y": y} for name, (x, y) in reversed(clients.items())},
    }
    content = json.dumps(document | extra).encode()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(gzip.compress(content) if file.suffix == ".gz" else content)
    return file


def numbered(first, count):
    """Samples whose first feature is a serial number and whose label is its parity."""
    serials = range(first, first + count)
    return [[serial, 0.5] for serial in serials], [serial % 2 for serial in serials]


def write_csv(file, /, **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(",".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return file


def png(colour, size=(28, 28)):
    """An image of one grey level, or of one RGB colour."""
    stream = io.BytesIO()
    Image.new("L" if isinstance(colour, int) else "RGB", size, colour).save(stream, "PNG")
    return stream.getvalue()


def of_client(split, client):
    rows = slice(*split.offsets[client : client + 2])
    return split.x[rows], split.y[rows]


def assert_same(one, other):
    assert one.splits.keys() == other.splits.keys()
    assert (one.shape, one.classes) == (other.shape, other.classes)
    np.testing.assert_array_equal(one.names, other.names)
    for name, split in one.splits.items():
        for field in ("x", "y", "offsets"):
            np.testing.assert_array_equal(getattr(split, field), getattr(other.splits[name], field))

"""Loading each kind of data, the first time and from the cache, beside the usual way to do it.

Inputs are generated. Every figure is a process of its own, and times leave out its imports.
"""

import io
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import process, seconds, show

from hetersim.data.load import load_data
from hetersim.scenario.schema import Scenario

WRITERS, IMAGES = 200, 227
ROWS, COLUMNS = 1_000_000, 12
FACES = 4000
WINDOWS = 1_000_000


def make_inputs(folder):
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet
    from PIL import Image

    rng = np.random.default_rng(0)
    (folder / "femnist").mkdir()
    for part in range(0, WRITERS, 100):  # LEAF's own files hold 100 writers, mostly white.
        clients = {}
        for writer in range(part, part + 100):
            levels = rng.integers(-1500, 256, (IMAGES, 784))
            x = np.where(levels < 0, 255, levels) / 255
            clients[f"f{writer}"] = {"x": x.tolist(), "y": rng.integers(62, size=IMAGES).tolist()}
        document = {"users": list(clients), "user_data": clients}
        (folder / "femnist" / f"{part}.json").write_text(json.dumps(document))
    columns = {f"x{k}": rng.normal(size=ROWS).round(3) for k in range(COLUMNS)}
    table = pa.table(columns | {"who": rng.integers(1000, size=ROWS), "y": rng.normal(size=ROWS)})
    pyarrow.csv.write_csv(table, folder / "sensors.csv")
    pyarrow.parquet.write_table(table, folder / "sensors.parquet")
    face = Image.fromarray(rng.integers(256, size=(27, 22, 3), dtype=np.uint8)).resize((178, 218))
    face.save(stream := io.BytesIO(), "JPEG")
    rows = np.arange(FACES)
    table = pa.table({"image": [stream.getvalue()] * FACES, "who": rows // 20, "y": rows % 2})
    pyarrow.parquet.write_table(table, folder / "faces.parquet")
    text = "".join(rng.choice(list("etaoin shrdlu,"), WINDOWS + 80))
    x = [text[k : k + 80] for k in range(WINDOWS)]
    table = pa.table({"who": np.arange(WINDOWS) // 3800, "x": x, "y": list(text[80:])})
    pyarrow.csv.write_csv(table, folder / "windows.csv")


def plain_synthetic(_):
    rng = np.random.default_rng(0)
    model, deviations = rng.normal(size=(61, 5)), np.arange(1, 61) ** -0.6
    clients = []
    for size in np.minimum(rng.lognormal(3, 2, 9367).astype(int) + 5, 1000):
        x = rng.normal(rng.normal(rng.normal(), 1, 60), deviations, (size, 60))
        scores = (model[0] + x @ model[1:]) * rng.normal(1, 0.1) + rng.normal(0, 0.1, (size, 5))
        clients.append((x.astype(np.float32), scores.argmax(axis=1)))
    return clients


def plain_leaf(path):
    return [
        np.array(client["x"], np.float32)
        for file in path.iterdir()
        for client in json.loads(file.read_text())["user_data"].values()
    ]


def plain_table(path):
    import pandas as pd

    frame = (pd.read_csv if path.suffix == ".csv" else pd.read_parquet)(path).dropna()
    owners = frame.pop("who")
    frame = (frame - frame.mean()) / frame.std()
    return [rows.to_numpy(np.float32) for _, rows in frame.groupby(owners)]


def plain_faces(path):
    import pandas as pd
    from PIL import Image

    images = pd.read_parquet(path)["image"]
    return np.array([Image.open(io.BytesIO(image)).resize((84, 84)) for image in images])


def plain_windows(path):
    import pandas as pd

    alphabet = "etaoin shrdlu,"
    windows = pd.read_csv(path, keep_default_na=False)["x"]
    return np.array([list(map(alphabet.find, window)) for window in windows], np.int8)


TABLE = {"kind": "table", "client": "who", "target": "y"}
CASES = {
    "synthetic, 9,367 clients": (
        "",
        {"kind": "synthetic", "clients": 9367},
        "logistic",
        plain_synthetic,
    ),
    f"LEAF, {WRITERS * IMAGES:,} images": ("femnist", {"kind": "leaf"}, "femnist-cnn", plain_leaf),
    f"CSV, {ROWS:,} rows": ("sensors.csv", TABLE, "lms", plain_table),
    f"Parquet, {ROWS:,} rows": ("sensors.parquet", TABLE, "lms", plain_table),
    f"Parquet, {FACES:,} JPEG faces": ("faces.parquet", TABLE, "celeba-cnn", plain_faces),
    f"CSV, {WINDOWS:,} text windows": ("windows.csv", TABLE, "shakespeare-lstm", plain_windows),
}


def time_one(folder, case, way):
    name, data, model, plain = CASES[case]
    if way == "plain":
        import pandas  # noqa: F401

        return seconds(lambda: plain(folder / name))
    tiny = {"data": {"kind": "synthetic", "clients": 1}, "model": {"kind": "logistic"}}
    load_data(Scenario.model_validate(tiny), False)  # Numba starts up once in any run.
    data = data | ({"path": str(folder / name)} if name else {})
    scenario = Scenario.model_validate({"data": data, "model": {"kind": model}})
    return seconds(lambda: load_data(scenario, False))


def main():
    with tempfile.TemporaryDirectory() as folder:
        command = (sys.executable, Path(__file__).resolve(), folder)
        process(*command)
        for case in CASES:
            for way in ("plain", "first", "again"):
                done = process(*command, case, way, HETERSIM_CACHE=f"{folder}/cache")
                show(f"{case}: {way}", float(done.output), "s")
                show("    peak memory", done.peak_mb, "MB")


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            main()
        case [folder]:
            make_inputs(Path(folder))
        case [folder, case, way]:
            print(time_one(Path(folder), case, way))

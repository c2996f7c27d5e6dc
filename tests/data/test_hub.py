"""The hub's own client, against a server on this machine that has the `flwrlabs` layouts."""

import csv
import hashlib
import io
import json
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data_support import load, png

from hetersim.data.text import ALPHABET
from hetersim.errors import InputError

client = pytest.importorskip("huggingface_hub")
constants = pytest.importorskip("huggingface_hub.constants")
downloads = pytest.importorskip("huggingface_hub.file_download")
FIRST, SECOND = "1" * 40, "2" * 40


class Handler(BaseHTTPRequestHandler):
    """`server.commits` maps a commit to its files, and `main` is the last."""

    def do_GET(self):
        parts = unquote(urlsplit(self.path).path).strip("/").split("/")
        self.server.requests.append(parts)
        commits = self.server.commits
        commit = parts[4 + (parts[0] == "api")] if len(parts) > 5 else None
        commit = list(commits)[-1] if commit == "main" else commit
        files = commits.get(commit, {})
        if parts[0] == "api" and files:
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": "/".join(parts[2:4]), "sha": commit, "siblings": siblings})
            body = body.encode()
        elif (body := files.get("/".join(parts[5:]))) is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body) if self.command == "GET" else None

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.commits, server.requests = {FIRST: {}}, []
        endpoint = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": endpoint,
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        for module in (constants, downloads):  # Older clients keep a copy in the second.
            monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
        monkeypatch.setenv("HF_ENDPOINT", endpoint)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert client.HfApi().endpoint == endpoint
        assert client.hf_hub_url("a/b", "c", endpoint=endpoint).startswith(endpoint)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def parquet(colours, **columns):
    images = [{"bytes": png(colour), "path": None} for colour in colours]
    pq.write_table(pa.table({"image": images, **columns}), stream := io.BytesIO())
    return stream.getvalue()


def femnist(label):
    table = parquet(
        [250] * 10, writer_id=["f1", "f2"] * 5, hsf_id=[0] * 10, character=[0, label] * 5
    )
    return {"README.md": b"", "data/train-00000-of-00001.parquet": table}


def test_femnist(hub):
    hub.commits[FIRST] = femnist(61)
    data = load("hub", model="femnist-cnn", clients=3400, samples={"mean": 227, "sd": 89})
    assert (data.names.tolist(), data.sizes.tolist()) == (["f1", "f2"], [4, 4])
    test = data.splits["test"]
    assert (test.x.shape, test.x.max(), test.y.tolist()) == ((2, 28, 28, 1), 5, [0, 61])
    assert data.notes[0] == f"The data is flwrlabs/femnist at commit {FIRST}."
    assert all("femnist" in request for request in hub.requests)


def test_celeba_pools_the_hubs_splits(hub):
    hub.commits[FIRST] = {
        f"img_align+identity+attr/{split}-00000-of-00001.parquet": parquet(
            [(200, 0, 0), (0, 0, 0)], celeb_id=[celebrity] * 2, Smiling=[True, False]
        )
        for celebrity, split in enumerate(("test", "train", "valid"))
    }
    data = load("hub", model="celeba-cnn")
    assert (data.names.tolist(), data.shape) == (["0", "1", "2"], (84, 84, 3))
    for split in data.splits.values():
        assert split.sizes.tolist() == [1, 1, 1]
        np.testing.assert_array_equal(split.x[:, 0, 0, 0], 200 * split.y)


def test_shakespeare_is_cut_by_position_with_a_gap(hub):
    ids = np.random.default_rng(0).integers(1, 80, 260)
    text = "".join(ALPHABET[k] for k in ids)
    rows = [("LEAR", text[k : k + 80], text[k + 80]) for k in range(180)]
    csv.writer(stream := io.StringIO()).writerows([("character_id", "x", "y"), *rows])
    hub.commits[FIRST] = {"shakespeare.csv": stream.getvalue().encode()}
    data = load("hub", model="shakespeare-lstm")
    np.testing.assert_array_equal(data.splits["train"].y, ids[80:160])
    np.testing.assert_array_equal(data.splits["test"].x[0], ids[160:240])


def test_a_branch_that_moves_does_not_change_the_data(hub, tmp_path):
    def label(**keys):
        return load("hub", name="femnist", **keys).splits["test"].y[1]

    hub.commits[FIRST] = femnist(1)
    assert label() == 1
    hub.commits[SECOND] = femnist(2)
    hub.requests.clear()
    assert (label(), hub.requests) == (1, [])
    assert label(revision=SECOND) == 2
    shutil.rmtree(tmp_path / "hub")
    assert label() == 2


def test_what_cannot_be_fetched(hub, monkeypatch):
    with pytest.raises(InputError, match=r"flwrlabs/femnist at 'v9' could not be fetched.*404"):
        load("hub", model="femnist-cnn", revision="v9")
    with pytest.raises(InputError, match=r"data\.name: the hub has no data set for this model"):
        load("hub", model="reddit-lstm")
    hub.commits[FIRST] = {"README.md": b""}
    with pytest.raises(InputError, match="has no tables"):
        load("hub", model="femnist-cnn")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(InputError, match=r'pip install "\.\[hub\]"'):
        load("hub", model="femnist-cnn")

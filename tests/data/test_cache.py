import os
import time

import numpy as np
import pytest
from data_support import assert_same, load, numbered, write_leaf

from hetersim.data.identity import data_identity
from hetersim.data.leaf import source
from hetersim.errors import InputError
from hetersim.files import digest

from support import scenario


@pytest.fixture
def file(tmp_path):
    return write_leaf(tmp_path / "a.json", {"a": numbered(10, 10)})


@pytest.fixture
def parses(monkeypatch):
    calls, read = [], source.read_leaf
    monkeypatch.setattr(source, "read_leaf", lambda *given: calls.append(1) or read(*given))
    return calls


def test_files_are_parsed_once_and_then_mapped(file, parses, data_cache):
    first = load("leaf", file)
    again = load("leaf", file)
    load("leaf", file, validation_fraction=0.5, seed=3, timing_only=True)
    assert len(parses) == 1
    assert_same(first, again)
    assert isinstance(again.splits["train"].x.base, np.memmap)
    assert list(file.parent.iterdir()) == [file]
    for array in data_cache.glob("*/*.npy"):
        np.load(array, allow_pickle=False)


def test_writing_to_the_arrays_leaves_the_cache_alone(file):
    load("leaf", file).splits["train"].x[:] = -1
    assert load("leaf", file).splits["train"].x.min() == 0.5


@pytest.mark.parametrize("settled_s", [3, 0])
def test_an_edit_that_keeps_size_and_time_is_seen(file, monkeypatch, settled_s):
    monkeypatch.setattr(digest, "SETTLED_S", settled_s)
    time.sleep(0.02)
    load("leaf", file)
    before = file.stat()
    write_leaf(file, {"a": numbered(50, 10)})
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size
    assert load("leaf", file).splits["train"].x[:, 0].min() >= 50


@pytest.mark.parametrize("keys", [{"kind": "leaf"}, {"kind": "table", "target": "y"}])
def test_a_huge_file_is_refused_unhashed(file, monkeypatch, keys):
    monkeypatch.setattr(digest, "_hash", None)
    os.truncate(file, 3 << 30)
    with pytest.raises(InputError, match="more than the limit"):
        load(path=file, **keys)
    file.unlink()


def test_settled_files_are_hashed_once(file, monkeypatch):
    monkeypatch.setattr(digest, "SETTLED_S", -1)
    first = digest.digest_files([file])
    monkeypatch.setattr(digest, "_hash", None)
    assert digest.digest_files([file]) == first


def test_identity_is_content_and_not_place(file, tmp_path):
    def identity(path):
        return data_identity(scenario(data={"kind": "leaf", "path": str(path)}))

    copy = write_leaf(tmp_path / "copy/a.json", {"a": numbered(10, 10)})
    other = write_leaf(tmp_path / "other/a.json", {"a": numbered(11, 10)})
    assert identity(file) == identity(copy) != identity(other)
    assert data_identity(scenario()) == ""


@pytest.mark.parametrize("pattern", ["*/0.npy", "*/entry.json"])
@pytest.mark.parametrize("kept", [0, 0.9])
def test_a_damaged_entry_is_made_again(file, parses, data_cache, pattern, kept):
    expected = load("leaf", file).splits["train"].x.copy()
    for part in data_cache.glob(pattern):
        os.truncate(part, int(kept * part.stat().st_size))
    np.testing.assert_array_equal(load("leaf", file).splits["train"].x, expected)
    load("leaf", file)
    assert len(parses) == 2


def test_a_full_disk_leaves_no_entry_and_still_gives_the_data(file, data_cache, monkeypatch):
    def fail(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "save", fail)
    assert load("leaf", file).sizes.tolist() == [8]
    assert not list(data_cache.iterdir())


def test_entries_unused_for_a_month_are_deleted(file, data_cache):
    load("leaf", file)
    (old,) = data_cache.glob("dataset-*")
    os.utime(old, (0, 0))
    load("leaf", file, seed=1)
    assert not old.exists()
    assert len(list(data_cache.iterdir())) == 2

"""Pickles give plain data, and call nothing."""

import pickle
import random
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest

from hetersim.errors import InputError
from hetersim.files.pickles import read_pickle


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "my.pkl").write_bytes(content)
        return read_pickle(tmp_path / "my.pkl")

    return read


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_numpy_values_become_plain(read, protocol):
    record = {"a": np.float64(1.5), "b": np.int32(-7), "c": np.array([1, 2], ">u2"), "d": [0.25]}
    loaded = read(pickle.dumps(OrderedDict({np.int64(3): record}), protocol))
    assert loaded == {3: {"a": 1.5, "b": -7, "c": [1, 2], "d": [0.25]}}
    assert type(loaded[3]["a"]) is float


def test_another_global_is_named_and_never_called(read, tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    with pytest.raises(InputError, match=r"my\.pkl: the pickle names '.*', and loading that"):
        read(pickle.dumps({1: Touches()}))
    assert not (tmp_path / "touched").exists()


def test_arrays_of_objects_are_refused(read):
    with pytest.raises(InputError, match="not a whole pickle of plain data"):
        read(pickle.dumps({1: np.array([{}], object)}))


def test_cut_files_are_refused(read):
    whole = pickle.dumps({1: {"computation": np.float64(3), "active": [1, 2, 3]}}, 3)
    for length in random.Random(0).sample(range(len(whole)), 40):
        with pytest.raises(InputError, match=r"my\.pkl"):
            read(whole[:length])

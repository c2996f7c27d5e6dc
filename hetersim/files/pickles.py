"""Pickles of plain data, read without ever running code.

A pickle can only call what `find_class` hands it. Here that is an ordered dictionary, and
stand-ins of our own that turn NumPy's scalars and arrays into plain numbers and lists. NumPy's own
constructors are never reached, since they can be made to unpickle again.
"""

import io
import pickle
import struct
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from hetersim.errors import InputError
from hetersim.files.source import read_bytes

_STRUCT_CODES = {"f2": "e", "f4": "f", "f8": "d", "b1": "?"} | {
    f"{kind}{size}": code if kind == "i" else code.upper()
    for kind in "iu"
    for size, code in zip((1, 2, 4, 8), "bhiq", strict=True)
}


class _Dtype:
    __slots__ = ("code", "number")

    def __init__(self, name: str, *_flags: Any) -> None:
        self.code = _STRUCT_CODES[name]
        self.number = struct.Struct(f"<{self.code}")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.number = struct.Struct(f"{'>' if state[1] == '>' else '<'}{self.code}")


class _Array(list[Any]):
    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self[:] = _from_buffer(state[4], state[2])


def _scalar(dtype: _Dtype, data: bytes) -> Any:
    return dtype.number.unpack(data)[0]


def _from_buffer(data: bytes, dtype: _Dtype, *_layout: Any) -> list[Any]:
    return [value for (value,) in dtype.number.iter_unpack(data)]


_ALLOWED: dict[str, Callable[..., Any]] = {
    "collections.OrderedDict": OrderedDict,
    "_codecs.encode": lambda text, _encoding: text.encode("latin-1"),
    "numpy.dtype": _Dtype,
    "numpy.ndarray": lambda: None,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(),
    "numpy.core.numeric._frombuffer": _from_buffer,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        wanted = f"{module}.{name}"
        allowed = _ALLOWED.get(wanted.replace("numpy._core.", "numpy.core."))
        if allowed is None:
            raise InputError(wanted[:100])
        # A pickle may set attributes on what it is handed, so it gets a throwaway wrapper.
        return partial(allowed)


def read_pickle(path: Path) -> Any:
    """The dictionaries, lists, numbers and text in a pickle, gzipped or not."""
    data = read_bytes(path)
    if not data:
        raise InputError(f"{path}: the file is empty. Fetch it again.")
    try:
        # A stream that cannot peek is called for every opcode, which doubles the time.
        return _Unpickler(io.BufferedReader(io.BytesIO(data), 1 << 20)).load()
    except InputError as error:
        raise InputError(
            f"{path}: the pickle names {str(error)!r}, and loading that could run code. "
            "Save only dictionaries, lists, numbers and text."
        ) from None
    except Exception as error:  # Damaged pickles raise errors of almost any type.
        raise InputError(
            f"{path}: not a whole pickle of plain data ({type(error).__name__}). "
            "Check the path and the format."
        ) from None

"""Parsed data, kept in the user's cache as `.npy` files that open by memory map.

An entry is named after its inputs' content, its settings and the code that made it, so it cannot
be stale. It appears by one rename, and holds no pickle.
"""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from hetersim.data.corpus import Corpus
from hetersim.data.dataset import Dataset, Split
from hetersim.files.cache import cache_folder

Entry = TypeVar("Entry", Corpus, Dataset)

_UNUSED_S = 30 * 86_400
_INDEX = "entry.json"


def cached(kind: type[Entry], settings: object, build: Callable[[], Entry]) -> Entry:
    """What `build` gives, made once for each `repr(settings)`, or each time if there is no room."""
    name = hashlib.sha256(repr((_code(), settings)).encode()).hexdigest()[:32]
    folder = cache_folder() / "data" / f"{kind.__name__.lower()}-{name}"
    existed = os.path.exists(folder)  # noqa: PTH110 (pathlib raises if it may not look)
    try:
        return _open(kind, folder)
    except (OSError, ValueError, EOFError):
        if existed:  # It is damaged.
            shutil.rmtree(folder, ignore_errors=True)
    built = build()
    try:
        _store(built, folder)
        return _open(kind, folder)
    except OSError:
        return built


def _open(kind: type[Entry], folder: Path) -> Entry:
    def revive(value: Any) -> Any:
        match value:
            case {"npy": str(file)}:
                # Copy-on-write: processes share the pages, and kernels see an ordinary array.
                return np.asarray(np.load(folder / file, mmap_mode="c", allow_pickle=False))
            case {"offsets": _}:
                return Split(**value)
        return {name: tuple(v) if isinstance(v, list) else v for name, v in value.items()}

    entry = kind(**json.loads((folder / _INDEX).read_bytes(), object_hook=revive))
    with contextlib.suppress(OSError):
        os.utime(folder)
    return entry


def _store(entry: Corpus | Dataset, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    _forget_unused(folder.parent)
    with tempfile.TemporaryDirectory(prefix="unfinished-", dir=folder.parent) as scratch:
        draft = Path(scratch, "entry")
        draft.mkdir()

        def flatten(value: Any) -> Mapping[str, Any]:
            if not isinstance(value, np.ndarray):
                return {field.name: getattr(value, field.name) for field in fields(value)}
            file = draft / f"{len(list(draft.iterdir()))}.npy"
            with file.open("wb") as stream:
                np.save(stream, value, allow_pickle=False)
                stream.flush()
                os.fsync(stream.fileno())
            return {"npy": file.name}

        (draft / _INDEX).write_text(json.dumps(entry, default=flatten))
        with contextlib.suppress(OSError):  # Another process got there first.
            draft.rename(folder)


def _forget_unused(folder: Path) -> None:
    for entry in folder.iterdir():
        with contextlib.suppress(OSError):
            if entry.stat().st_mtime < time.time() - _UNUSED_S:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


@cache
def _code() -> str:
    package = Path(__file__).parent.parent
    sources = [*package.glob("data/**/*.py"), *package.glob("files/*.py"), package / "luck.py"]
    code = b"".join(source.read_bytes() for source in sorted(sources))
    return f"{hashlib.sha256(code).hexdigest()} {np.__version__}"

"""A hash of input files, remembered so that large ones are read only when they may have changed."""

import contextlib
import hashlib
import os
import time
from collections.abc import Sequence
from pathlib import Path

from hetersim.errors import InputError
from hetersim.files.cache import cache_folder

SETTLED_S = 3
"""File clocks are coarse: a file younger than this could change again and keep its times."""


def digest_files(files: Sequence[Path]) -> str:
    """A hash of the files' contents, and of their names below the folder that holds them all."""
    try:
        now, states = time.time(), [file.stat() for file in files]
        marks = [
            (str(file), state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns)
            for file, state in zip(files, states, strict=True)
        ]
        name = hashlib.sha256(repr(marks).encode()).hexdigest()[:32]
        memo = cache_folder() / "data" / f"digest-{name}"
        with contextlib.suppress(OSError, ValueError):
            if len(digest := memo.read_text()) == 64:
                return digest
        digest = _hash(files)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Check the path.") from None
    if all(max(state.st_mtime, state.st_ctime) < now - SETTLED_S for state in states):
        with contextlib.suppress(OSError):
            memo.parent.mkdir(parents=True, exist_ok=True)
            memo.write_text(digest)
    return digest


def _hash(files: Sequence[Path]) -> str:
    root = os.path.commonpath({file.absolute().parent for file in files} or {Path()})
    whole = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            content = hashlib.file_digest(stream, "sha256").digest()
        whole.update(os.fsencode(os.path.relpath(file, root)) + b"\0" + content)
    return whole.hexdigest()

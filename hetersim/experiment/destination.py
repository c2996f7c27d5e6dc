"""Choosing a results folder, locking it, and clearing what is out of date in it."""

import glob
import itertools
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import tomli_w

from hetersim.errors import InputError
from hetersim.experiment.stores import tidy
from hetersim.files.atomic import TEMPORARY, write_atomically
from hetersim.results.manifest import (
    CHECKPOINT,
    MANIFEST,
    RECEIPT,
    RUN_NAME,
    RUNS,
    SCENARIO,
    SUMMARY,
    Manifest,
    SavedCase,
    encoded,
    read_manifest,
)
from hetersim.results.report_files import FIGURES, LATEX, MARKDOWN, PAGE, clear_report
from hetersim.scenario.draft import ONLY_VARIANT
from hetersim.scenario.values import Table, leaves, saveable

DEFAULT_ROOT = Path("results")
_LOCK = ".hetersim.lock"
_OURS = (SCENARIO, SUMMARY, RUNS, PAGE, MARKDOWN, LATEX, FIGURES)


@contextmanager
def claim(
    out: Path | None, manifest: Manifest, overwrite: bool, say: Callable[[str], None]
) -> Iterator[Path]:
    """Hold the lock of `out`, or of the default folder, once it is known to fit the manifest."""
    for folder in [out] if out else _default_folders(manifest):
        if out and not (folder / _LOCK).exists():
            _check(folder, manifest, overwrite)  # so that a refusal leaves nothing behind
        with _locked(folder, say):
            if out:
                _check(folder, manifest, overwrite)
            elif not _fits(folder, manifest):
                continue  # another process took it meanwhile
            if overwrite:
                _clear_runs(folder)
            yield folder
            return


def relatives(folder: Path, manifest: Manifest) -> list[Path]:
    """The other default folders of this scenario, which may have finished some of its runs."""
    others = DEFAULT_ROOT.glob(f"{glob.escape(_stem(manifest))}-*/{RUNS}")
    return sorted(other.parent for other in others if other.parent != folder)


def describe(folder: Path, manifest: Manifest, document: Table, complete: bool) -> None:
    """Say what the folder now holds, and remove a summary and report that no longer show it."""
    content, path = encoded(manifest), folder / MANIFEST
    if not (complete and path.is_file() and path.read_bytes() == content):
        clear_report(folder)
    write_atomically(path, content)
    text = tomli_w.dumps(saveable(document, none={}))
    write_atomically(folder / SCENARIO, text.encode(errors="backslashreplace"))
    for litter in folder.glob(TEMPORARY):
        litter.unlink(missing_ok=True)


def _stem(manifest: Manifest) -> str:
    return re.sub(r"[^\w+.-]+", "-", manifest.name).strip(".-")[:60] or "scenario"


def _default_folders(manifest: Manifest) -> Iterator[Path]:
    """NAME-HASH, then NAME-HASH-2 and so on for edits of a variant, an input or the code."""
    name = f"{_stem(manifest)}-{manifest.base[:8]}"
    existing = sorted(DEFAULT_ROOT.glob(f"{glob.escape(name)}*"), key=lambda p: (len(p.name), p))
    fresh = (DEFAULT_ROOT / (f"{name}-{n}" if n > 1 else name) for n in itertools.count(1))
    return (folder for folder in itertools.chain(existing, fresh) if _fits(folder, manifest))


def _fits(folder: Path, manifest: Manifest) -> bool:
    try:
        saved = _saved(folder)
    except InputError:
        return False
    return saved is None or _difference(saved, manifest) is None


def _check(folder: Path, manifest: Manifest, overwrite: bool) -> None:
    saved = _saved(folder)
    if saved is None or overwrite or (difference := _difference(saved, manifest)) is None:
        return
    if any(any((folder / RUNS).glob(f"*/{name}")) for name in (RECEIPT, CHECKPOINT)):
        raise InputError(
            f"{folder}: it holds a different experiment ({difference}). Choose another --out, "
            "or replace it with --overwrite (in Python, overwrite=True)."
        )


def _saved(folder: Path) -> Manifest | None:
    """The folder's manifest, or None if it is free. Others' files in the way are refused."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: it is a file. Choose a folder for --out.")
    in_the_way = [name for name in _OURS if (folder / name).exists()]
    if (folder / MANIFEST).exists():
        return read_manifest(folder)
    if in_the_way:
        raise InputError(
            f"{folder}: it is not a results folder, and its {in_the_way[0]} is in the way. "
            "Choose another --out."
        )
    return None


def _difference(saved: Manifest, new: Manifest) -> str | None:
    """Why two manifests are of different experiments. Seeds, variants and cells may come and go."""
    if saved.timing_only != new.timing_only:
        return "only one of them is timing-only"
    if saved.code != new.code:
        return "another version of hetersim ran it"
    before = {_place(case): case for case in saved.cases}
    for case in new.cases:
        old = before.get(_place(case))
        if old and old.fingerprint != case.fingerprint:
            return _change(old, case, saved, new)
    shared = {case.fingerprint for case in saved.cases} & {case.fingerprint for case in new.cases}
    grew = saved.base == new.base and list(before) == [(ONLY_VARIANT, "{}")]
    return None if shared or grew else f"it ran other settings of {saved.name}"


def _place(case: SavedCase) -> tuple[str, str]:
    return case.variant, json.dumps(case.cell, sort_keys=True)


def _change(old: SavedCase, case: SavedCase, saved: Manifest, new: Manifest) -> str:
    before, after = dict(leaves(old.settings)), dict(leaves(case.settings))
    for key in before | after:
        if before.get(key) != after.get(key) and key != ("module_path",):
            return f"{'.'.join(key)} differs in variant {case.variant!r}"
    changed = [path for path, hash in new.inputs.items() if saved.inputs.get(path) != hash]
    return f"{changed[0] if changed else f'a part of variant {case.variant!r}'} has changed"


@contextmanager
def _locked(folder: Path, say: Callable[[str], None]) -> Iterator[None]:
    lock = filelock.FileLock(folder / _LOCK)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=1)
        except filelock.Timeout:
            say(f"Another process is writing to {folder}. Waiting for it to end.")
            lock.acquire()
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Choose another --out.") from None
    try:
        yield
    finally:
        lock.release()


def _clear_runs(folder: Path) -> None:
    for run in (folder / RUNS).glob("*"):
        if RUN_NAME.fullmatch(run.name) and run.is_dir() and not run.is_symlink():
            tidy(run, keep=set())
            with suppress(OSError):  # it holds a file of the user's
                run.rmdir()

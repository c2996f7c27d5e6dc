"""The files of a report. A list beside them tells them from the user's, which are left alone."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from hetersim.errors import InputError
from hetersim.files.atomic import write_atomically
from hetersim.results.manifest import MANIFEST, SUMMARY

PAGE = "report.html"
MARKDOWN = "summary.md"
LATEX = "summary.tex"
FIGURES = "figures"
_LIST = ".report-files"
_FIGURE = re.compile(rf"{FIGURES}(/[\w-]+){{1,2}}\.(pdf|png)")


def replace_report(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write a report's files, by their names in `folder`, in place of the last report's."""
    old = _listed(folder)
    if not (folder / MANIFEST).exists():
        for path in (folder / name for name in files if name not in old):
            if path.exists():
                raise InputError(f"{path}: the report would replace it. Choose another folder.")
    _remove(folder, old - files.keys())
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / _LIST, "".join(f"{name}\n" for name in files).encode())
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, content)


def clear_report(folder: Path) -> None:
    """Remove the summary and the report of a results folder."""
    _remove(folder, _listed(folder) | {SUMMARY})
    (folder / _LIST).unlink(missing_ok=True)


def _listed(folder: Path) -> set[str]:
    """The list may have come with someone else's folder, so it is held to the report's places."""
    path = folder / _LIST
    names = path.read_text("utf-8", "replace").splitlines() if path.is_file() else []
    return {
        name
        for name in names
        if name in (PAGE, SUMMARY, MARKDOWN, LATEX) or _FIGURE.fullmatch(name)
    }


def _remove(folder: Path, names: set[str]) -> None:
    for name in names:
        path = folder.resolve() / name
        if path.parent.resolve() == path.parent:  # never through a link
            path.unlink(missing_ok=True)
            with suppress(OSError):  # its folders go too, once they are empty
                for inner in Path(name).parents[:-1]:
                    (folder / inner).rmdir()

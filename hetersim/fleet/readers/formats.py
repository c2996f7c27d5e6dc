"""What a file seems to hold: for `hetersim trace`, and to name the fix when the format is wrong."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeAlias

from hetersim.errors import InputError
from hetersim.files.layout import fold
from hetersim.files.source import files_in, plain_name
from hetersim.scenario.schema.fleet import DeviceFile, TraceFile

Kind: TypeAlias = Literal["links", "availability", "compute", "devices"]

_HEAD = 1 << 16
_NUMBER = rb"[\d.eE+-]+"
_SIGNS: dict[bytes, tuple[Kind, str]] = {
    rb"\A\x80.*communication": ("devices", "fedscale"),
    rb"\A\x80.*(finish_time|active)": ("availability", "fedscale"),
    rb'"(down|up)_u"\s*:': ("links", "flash"),
    rb'"(isSuccess|ready_time|messages)"\s*:': ("availability", "flash"),
    rb"\APAR1": ("devices", "task-log"),
    rb"\A\s*\d+ *([\r\n]+\d+ *){0,5}([\r\n]|\Z)(?![^\r\n]*[^\d\s])": ("links", "mahimahi"),
    rb"\A\s*" + _NUMBER + rb"[ \t,;]+" + _NUMBER + rb"[ \t]*([\r\n]|\Z)": ("links", "two-column"),
}
_COLUMNS: dict[str, tuple[Kind, str]] = {
    "compute_s": ("devices", "task-log"),
    "batch_s": ("devices", "csv"),
    "device_class": ("devices", "csv"),
    "start_s": ("availability", "csv"),
    "down_mbps": ("links", "csv"),
    "speed": ("compute", "csv"),
}


def guess_format(path: Path, columns: tuple[str, ...] = ()) -> tuple[Kind, str] | None:
    """From the start of the first file, and from our names of any `columns` that users mapped."""
    first = files_in(path)[0]
    try:
        with first.open("rb") if plain_name(first).name == first.name else gzip.open(first) as file:
            head = file.read(_HEAD).removeprefix(b"\xef\xbb\xbf")
    except (OSError, EOFError, zlib.error):
        return None
    for sign, found in _SIGNS.items():
        if re.search(sign, head, re.DOTALL):
            return found
    words = {*re.split(r"[,;|\t\r\n]", head[:4096].decode(errors="replace")), *columns}
    names = set(map(fold, words))
    if fold("time_s") not in names:
        names.discard("speed")
    return next((found for name, found in _COLUMNS.items() if fold(name) in names), None)


@contextmanager
def hinting_at_format(file: DeviceFile | TraceFile, kind: Kind) -> Iterator[None]:
    """Where reading fails and the file looks like something else, say that instead."""
    try:
        yield
    except InputError:
        given = getattr(file, "format", None)
        found = guess_format(Path(file.path), tuple(file.columns))
        if found is None or found == (kind, given):
            raise
        fix = "Set" if found[0] == kind else f"Give it as fleet.{found[0]}, with"
        raise InputError(
            f"{file.path}: this does not read as {kind} in the format {given!r}, and looks like "
            f'{found[0]} in the format {found[1]!r}. {fix} format = "{found[1]}".'
        ) from None

"""What a file seems to hold: for `hetersim trace`, and to name the fix when the format is wrong."""

import gzip
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeAlias

from hetersim.errors import InputError
from hetersim.files.layout import fold
from hetersim.files.source import files_in, plain_name
from hetersim.scenario.schema.fleet import DeviceFile, TraceFile

Kind: TypeAlias = Literal["links", "availability", "compute", "devices"]

_HEAD = 1 << 16
_NUMBER = rb"[\d.eE+-]+(,\d+)?"
_SIGNS: dict[bytes, tuple[Kind, str]] = {
    rb"\A\x80.*communication": ("devices", "fedscale"),
    rb"\A\x80.*(finish_time|active)": ("availability", "fedscale"),
    rb'"(down|up)_u"\s*:': ("links", "flash"),
    rb'"(isSuccess|ready_time|messages)"\s*:': ("availability", "flash"),
    rb"\APAR1": ("devices", "task-log"),
    rb"\A\s*\d+ *([\r\n]+\d+ *){0,5}([\r\n]|\Z)(?![^\r\n]*[^\d\s])": ("links", "mahimahi"),
    rb"\A\s*" + _NUMBER + rb"[ \t,;]+" + _NUMBER + rb"[ \t]*([\r\n]|\Z)": ("links", "two-column"),
}
_COLUMNS: dict[tuple[str, ...], tuple[Kind, str]] = {
    ("compute_s",): ("devices", "task-log"),
    ("start_s", "end_s"): ("availability", "csv"),
    ("time_s", "down_mbps"): ("links", "csv"),
    ("time_s", "speed"): ("compute", "csv"),
    ("batch_s",): ("devices", "csv"),
    ("device", "device_class"): ("devices", "csv"),
    ("device", "down_mbps"): ("devices", "csv"),
    ("down_mbps",): ("links", "csv"),
    ("start_s",): ("availability", "csv"),
}


def likely_formats(path: Path, columns: Collection[str] = ()) -> list[tuple[Kind, str]]:
    """The likeliest first, by the first file's start and our names of any mapped `columns`."""
    first = files_in(path)[0]
    try:
        with first.open("rb") if plain_name(first).name == first.name else gzip.open(first) as file:
            head = file.read(_HEAD).removeprefix(b"\xef\xbb\xbf")
    except (OSError, EOFError, zlib.error):
        return []
    for sign, found in _SIGNS.items():
        if re.search(sign, head, re.DOTALL):
            return [found]
    words = {*re.split(r"[,;|\t\r\n]", head[:4096].decode(errors="replace")), *columns}
    names = set(map(fold, words))
    return [found for needed, found in _COLUMNS.items() if names.issuperset(map(fold, needed))]


@contextmanager
def hinting_at_format(file: DeviceFile | TraceFile, kind: Kind) -> Iterator[None]:
    """Where reading fails and the file looks like something else, say that instead."""
    try:
        yield
    except InputError:
        likely = likely_formats(Path(file.path), file.columns)
        if not likely or (kind, file.format) in likely:
            raise
        its_kind, its_format = likely[0]
        fix = "Set" if its_kind == kind else f"Give it as fleet.{its_kind}, with"
        raise InputError(
            f"{file.path}: this does not read as {kind} in the format {file.format!r}, and looks "
            f'like {its_kind} in the format {its_format!r}. {fix} format = "{its_format}".'
        ) from None

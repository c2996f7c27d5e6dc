"""Remembering what was read, so that the runs of one process read each input once."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, TypeVar

Value = TypeVar("Value")

_KEPT = 2
"""Values of each sort. Variants seldom alternate between more, and a data set may be large."""
_memory: dict[Hashable, OrderedDict[str, Any]] = {}


def remembered(settings: Mapping[str, Any], read: Callable[[], Value], sort: Hashable) -> Value:
    """What `read` gave for these settings, unless the files at their `path` have changed since."""
    kept = _memory.setdefault(sort, OrderedDict())
    key = repr((settings, _stamps(settings.get("path"))))
    if key not in kept:
        while len(kept) >= _KEPT:
            kept.popitem(last=False)
        kept[key] = read()
    kept.move_to_end(key)
    value: Value = kept[key]
    return value


def _stamps(path: str | None) -> list[tuple[str, int, int, int]]:
    if path is None:
        return []
    root = Path(path)
    # A Mahimahi path names one file of a pair, so look at the neighbours of the same stem too.
    stem = root.name.partition(".")[0]
    if root.is_file():
        files = [file for file in root.parent.iterdir() if file.name.startswith(stem)]
    else:
        files = [root, *root.glob("*"), *root.glob("*/*")]
    stats = ((file, file.stat()) for file in sorted(files) if file.exists())
    return [(str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats]

"""Keys and values of a scenario, between Python, TOML and saved settings."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from hetersim.errors import InputError
from hetersim.plugins import name_of
from hetersim.scenario.schema.base import Section

Key: TypeAlias = tuple[str, ...]
Table: TypeAlias = dict[str, Any]

MAX_DEPTH = 16
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep. Flatten it."
_MAX_RANGE = 1_000_000
_PART = re.compile(r"""\s*+(?:"([^"]*)"|'([^']*)'|([^."']*+))\s*+(?:\.|\Z)""")


def split_key(text: str) -> Key:
    """The parts of a dotted key. A part that holds a dot is in quotes."""
    parts: list[str] = []
    position = 0
    while position < len(text) and (match := _PART.match(text, position)):
        parts.append(match[1] or match[2] or (match[3] or "").rstrip())
        position = match.end()
    if position < len(text) or not parts or not all(parts) or len(parts) > MAX_DEPTH:
        raise InputError(f"{text[:80]!r} is not a key. Write it as in round.deadline_s.")
    return tuple(parts)


def dotted(key: Key) -> str:
    """The text that `split_key` reads back."""
    return ".".join(f'"{part}"' if "." in part else part for part in key)


def plain(value: Any, depth: int = 0) -> Any:
    """A copy that holds only what TOML could, apart from None and users' own parts."""
    if depth > MAX_DEPTH:
        raise InputError(TOO_DEEP)
    if isinstance(value, range) and value[_MAX_RANGE:]:
        raise InputError(f"{value} holds more than {_MAX_RANGE:,} values. List fewer.")
    if isinstance(value, Section):
        value = {name: item for name, item in value if name in value.model_fields_set}
    if isinstance(value, Mapping):
        return {str(name): plain(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(type(value), "tolist"):
        return plain(value.tolist(), depth + 1)
    return value


def anchored(table: Any, folder: Path) -> Any:
    """The table with every path in it made absolute from `folder`."""

    def absolute(text: str, name: str) -> str:
        if not text or "\0" in text:
            raise InputError(f"{name} is {text!r}. Give the path of a file or folder.")
        path = folder / os.path.expanduser(text)  # noqa: PTH111 (pathlib raises on "~name.csv")
        # The last part keeps its name even if it is a link, since the name tells the format.
        return str(path.resolve() if path.name == ".." else path.parent.resolve() / path.name)

    return _with_paths(table, "", absolute)


def labels(key: Key, values: list[Any]) -> list[Any]:
    """A swept key's values as results show them: plain data, without the folders that all share."""
    paths: list[str] = []
    _with_paths(values, key[-1], lambda text, _: paths.append(text))
    folders = [Path(path).parent.parts for path in paths]
    shared = Path(*os.path.commonprefix(folders))  # noqa: RUF071 (it is given parts, not text)
    short = _with_paths(values, key[-1], lambda text, _: Path(text).relative_to(shared).as_posix())
    return list(saveable(short))


def _with_paths(value: Any, name: str, change: Callable[[str, str], Any]) -> Any:
    """The value of the key called `name`, with `change` applied to each path and its key."""
    if isinstance(value, dict):
        return {key: _with_paths(item, key, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_paths(item, name, change) for item in value]
    return change(value, name) if isinstance(value, str) and names_a_path(name) else value


def names_a_path(key: str) -> bool:
    """Whether a key, dotted, quoted or not, holds a path."""
    return key.rpartition(".")[2].strip("\"' ") in ("path", "module_path")


def saveable(value: Any, none: Any = None) -> Any:
    """Nested plain data, with sections written out and users' Python objects named."""
    if value is None or isinstance(value, str | int | float):
        return none if value is None else value
    if isinstance(value, list):
        return [saveable(item, none) for item in value]
    if isinstance(value, dict):
        return {name: saveable(item, none) for name, item in value.items()}
    if isinstance(value, Section):
        return {name: saveable(getattr(value, name), none) for name in type(value).model_fields}
    return name_of(value)


def leaves(table: Table, above: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Every value that is not itself a table with keys, and its key."""
    for name, value in table.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*above, name))
        else:
            yield (*above, name), value

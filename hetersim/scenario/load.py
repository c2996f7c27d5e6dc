"""From a file, a bundled name or a dict to a checked study."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from hetersim.errors import InputError, did_you_mean
from hetersim.files.source import plain_name, read_text
from hetersim.scenario.bundled import bundled_files
from hetersim.scenario.draft import Draft
from hetersim.scenario.layers import Layer, holds, put
from hetersim.scenario.schema import Scenario
from hetersim.scenario.study import Study, cases_of, check_file_keys
from hetersim.scenario.values import TOO_DEEP, Key, anchored, dotted, plain

Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | Scenario

MAX_FILE_BYTES = 4 << 20
_ENDLESS_KEY = re.compile(r"(?:\.[^.,=#\n]++){100}")
"""tomllib's time and memory grow with the square of a key's parts."""


class _Document(NamedTuple):
    name: str
    origin: str
    content: Any
    folder: Path
    """What relative paths start from."""
    module_path: Path
    notes: tuple[str, ...] = ()


def load_study(source: Source, overrides: Mapping[str, Any] | None = None) -> Study:
    """Read a scenario, apply the overrides and check every variant's settings."""
    document = _open(source)
    try:
        if not isinstance(overrides, Mapping | None):
            raise InputError('overrides must be a dict, as in {"round.deadline_s": 30}.')
        draft = Draft(base={"module_path": str(document.module_path)})
        draft.change(anchored(plain(document.content), document.folder))
        table = anchored(plain(overrides or {}), Path.cwd())
        changes = draft.change(table)
        fixed = draft.unsweep(table, changes)
        notes = [f"{dotted(key)} is overridden, so it is not swept." for key in fixed]
        check_file_keys(draft)
        cases = tuple(cases_of(draft, changes))
    except InputError as error:
        raise InputError(f"{document.origin}: {error}") from None
    notes += [*_hidden(draft, changes), *document.notes]
    seeds = tuple(draft.seeds)
    return Study(
        document.name, document.origin, draft.description, seeds, cases, tuple(notes), draft
    )


def _open(source: Source) -> _Document:
    here = Path.cwd()
    if isinstance(source, Mapping | Scenario):
        return _Document("scenario", "scenario", source, here, here)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"{source!r} is not a scenario. Give a path, a bundled name or a dict.")
    path, text = Path(source), os.fspath(source)
    if os.path.isfile(path):  # noqa: PTH113 (pathlib raises on a name that is too long)
        folder = path.absolute().parent.resolve()
        return _Document(plain_name(path).stem, text, _parse(path), folder, folder)
    bundled = bundled_files()
    if text in bundled:
        copy = f"{text}.toml"
        note = f"This is the bundled {text}. To run the file in this folder, name it: {copy}."
        notes = (note,) if Path(copy).is_file() else ()
        return _Document(text, text, _parse(bundled[text]), bundled[text].parent, here, notes)
    if os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"{text}: it is a folder. Name a scenario's .toml file.")
    nearby = [str(file) for file in path.parent.glob("*.toml")]
    hint = did_you_mean(text, [*nearby, *bundled])
    raise InputError(f"{text[:300]}: there is no such file or bundled scenario. {hint}")


def _parse(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_FILE_BYTES)
    if _ENDLESS_KEY.search(text):
        raise InputError(f"{path}: {TOO_DEEP}")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path}: {TOO_DEEP}") from None
    except ValueError as error:
        at = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1].strip() if at else ""
        raise InputError(
            f"{path}: not valid TOML: {error}{f', in {line[:100]!r}' if line else ''}. Write each "
            "key once, as key = value, with text in straight quotes, a point in decimals and / in "
            "paths."
        ) from None


def _hidden(draft: Draft, overrides: Layer) -> Iterator[str]:
    """A notice for each overridden or swept key that a later layer sets for itself."""
    swept: Layer = {}
    for key, values in draft.sweep.items():
        for value in values:
            put(swept, key, value)
    for key in overrides:
        if _hides(swept, key):
            yield f"The override of {dotted(key)} gives way wherever the sweep sets that key."
    for what, layer in (("override", overrides), ("sweep", swept)):
        for key in layer:
            names = [name for name, own in draft.variants.items() if _hides(own, key)]
            if names:
                yield (
                    f"The {what} of {dotted(key)} does not reach {', '.join(map(repr, names))}: "
                    "a variant's own key wins. To change that too, set "
                    f"variants.{names[0]}.{dotted(key)}."
                )


def _hides(later: Layer, key: Key) -> bool:
    population = (("fleet", "classes"), ("fleet", "devices"))
    return any(
        holds(own, key) or (own[:2] != key[:2] and own[:2] in population and key[:2] in population)
        for own in later
    )

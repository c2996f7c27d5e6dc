"""One plain sentence for the first fault in a table of settings, worked out from the schema."""

import json
import math
from datetime import date, time
from typing import Any, Literal, NamedTuple, get_args, get_origin

from hetersim.errors import did_you_mean
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.base import Section
from hetersim.scenario.shapes import (
    SECTIONS,
    annotation_of,
    bare,
    errors_of,
    is_section,
    kinds,
    limits,
    options,
)
from hetersim.scenario.values import Key, Table, dotted, saveable

FILE_KEYS = ("description", "seeds", "variants", "sweep")
"""The keys of a file that are not settings of any one variant."""

_NOUNS = {int: "a whole number", float: "a number", str: "text in quotes", bool: "true or false"}
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


class Fault(NamedTuple):
    key: Key
    message: str


def explain(annotation: Any, value: Any, key: Key = ()) -> Fault:
    """The fault of a value that does not fit its annotation."""
    if (by_kind := kinds(annotation)) and isinstance(value, dict):
        return _of_kind(by_kind, value, key)
    errors = errors_of(annotation, value)
    worded = [error for error in errors if error["type"] == "value_error"]
    fitting = [option for option in options(annotation) if _has_shape(option, value)]
    if len(fitting) == 1 and (inside := _inside(fitting[0], value, key)):
        return inside
    if worded:
        message = str(worded[0]["ctx"]["error"])
        return Fault(key, f"{dotted(key)}: {message}" if key else message)
    wanted = " or ".join(dict.fromkeys(map(_described, fitting or options(annotation))))
    fix = _fix(annotation, value) or f"Make it {wanted}."
    return Fault(key, f"{dotted(key)} cannot be {shown(value)}. {fix}")


def shown(value: Any) -> str:
    """A value much as TOML writes it, cut short."""
    text = json.dumps(saveable(value), ensure_ascii=False, separators=(", ", " = "))
    text = str(value) if isinstance(value, float | date | time) else text
    return text if len(text) <= 60 else f"{text[:57]}..."


def _has_shape(option: Any, value: Any) -> bool:
    kind = get_origin(bare(option)) or bare(option)
    if isinstance(value, dict):
        return kind is dict or is_section(option)
    return isinstance(value, list) and kind is list


def _inside(option: Any, value: Any, key: Key) -> Fault | None:
    if is_section(option):
        return _in_section(bare(option), value, key)
    for error in errors_of(option, value):
        if error["loc"]:
            place, item = error["loc"][0], get_args(bare(option))[-1]
            if isinstance(place, str):
                return explain(item, value[place], (*key, place))
            item_key = (*key[:-1], f"{key[-1]}[{place}]")
            return Fault(key, explain(item, value[place], item_key).message)
    return None


def _of_kind(by_kind: dict[str, type[Section]], table: Table, key: Key) -> Fault:
    kind, at = table.get("kind"), (*key, "kind")
    if kind is None:
        return Fault(at, f"{dotted(at)} is missing. {did_you_mean('', by_kind)}")
    if not isinstance(kind, str) or kind not in by_kind:
        hint = did_you_mean(str(kind), by_kind)
        return Fault(at, f"{dotted(at)} cannot be {shown(kind)}. {hint}")
    for name in table:
        owners = [f'"{other}"' for other, form in by_kind.items() if name in form.model_fields]
        if owners and name not in by_kind[kind].model_fields:
            return Fault(
                (*key, name),
                f'{dotted((*key, name))} is not a key of kind "{kind}", only of '
                f"{', '.join(owners)}. Remove it, or change {dotted(at)}.",
            )
    return explain(by_kind[kind], table, key)


def _in_section(section: type[Section], table: Table, key: Key) -> Fault | None:
    for name in table:
        if name not in section.model_fields:
            hint = _instead(name, section)
            return Fault((*key, name), f"{dotted((*key, name))} is not a key. {hint}")
    for name, field in section.model_fields.items():
        at, annotation = (*key, name), annotation_of(section, name)
        if name in table and errors_of(annotation, table[name]):
            return explain(annotation, table[name], at)
        if name not in table and field.is_required():
            if section is Scenario:
                return explain(annotation, {}, at)
            return Fault(at, f"{dotted(at)} is missing. Set it: {field.description}")
    return None


def _instead(name: str, section: type[Section]) -> str:
    if section is not Scenario and (name in FILE_KEYS or name in Scenario.model_fields):
        return f"{name} belongs at the top of the file, above the first [section]."
    if section is Scenario and name in FILE_KEYS:
        return "It is for the whole file, not for a variant or a sweep. Move it to the top."
    hint = did_you_mean(name, [*section.model_fields, *(FILE_KEYS if section is Scenario else ())])
    homes = [top for top, forms in SECTIONS.items() if any(name in f.model_fields for f in forms)]
    if len(homes) == 1 and not (section is Scenario and hint.startswith("Did")):
        return f"Did you mean '{homes[0]}.{name}'?"
    return hint


def _fix(annotation: Any, value: Any) -> str | None:
    """The fix for a slip that is common enough to know."""
    allowed = [bare(option) for option in options(annotation)]
    if isinstance(value, float) and value.is_integer() and not errors_of(annotation, int(value)):
        return f"It is a whole number: write {int(value)}."
    if not errors_of(annotation, [value]):
        return f"It is a list: write [{shown(value)}]."
    if not isinstance(value, str):
        return None
    names = [
        str(name) for kind in allowed if get_origin(kind) is Literal for name in get_args(kind)
    ]
    takes_file = any(is_section(kind) and "path" in kind.model_fields for kind in allowed)
    if names:
        return did_you_mean(value, names) + (' A file is { path = "..." }.' if takes_file else "")
    if takes_file:
        return f"Write {{ path = {shown(value)} }}."
    if _is_number(value) and (int in allowed or float in allowed):
        return f"Write it as {float(value):.15g}, without quotes."
    return None


def _is_number(text: str) -> bool:
    try:
        return not math.isnan(float(text))
    except ValueError:
        return False


def _described(option: Any) -> str:
    kind, bounds = bare(option), limits(option)
    if get_origin(kind) is Literal:
        return " or ".join(map(shown, get_args(kind)))
    if get_origin(kind) is list:
        low, high = bounds.get("min_length"), bounds.get("max_length")
        size = f" of {low}{'' if low == high else ' or more'}" if low else ""
        each = " or ".join(map(_described, options(get_args(kind)[0])))
        return f"a list{size} in [ ], each {each}"
    if kind not in _NOUNS:
        return "a table of keys"
    if "ge" in bounds and "le" in bounds:
        return f"{_NOUNS[kind]} from {_number(bounds['ge'])} to {_number(bounds['le'])}"
    parts = [
        f"{words} {_number(bounds[name])}" for name, words in _BOUNDS.items() if name in bounds
    ]
    noun = "a finite number" if kind is float and not bounds.get("allow_inf_nan") else _NOUNS[kind]
    return f"{noun} that is {' and '.join(parts)}" if parts else noun


def _number(bound: float) -> str:
    return f"{int(bound):,}" if bound == int(bound) and bound < 1e15 else f"{bound:.2g}"

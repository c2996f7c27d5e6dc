"""Write `reference/keys.md` from the schema: `python docs/make_reference.py`."""

import math
from pathlib import Path
from typing import get_args, get_origin

from hetersim.scenario import shapes
from hetersim.scenario.schema import Scenario

PAGE = Path(__file__).parent / "reference" / "keys.md"
OPENING = """\
# Keys

Every key of a scenario. Units are in the names: `_s` is seconds, `_mbps` is 10⁶ bit/s, `_w` is
watts and `_j` is joules. [Scenario files](scenario-files.md) covers `description`, `seeds`,
`variants` and `sweep`. This page is written from the schema by `docs/make_reference.py`.
"""
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def page():
    parts, written_out = [OPENING], set()
    for title, section in sections("", Scenario):
        names = [name for name, field in section.model_fields.items() if field.description]
        rows = {name: row(section, name) for name in sorted(names, key=lambda name: name != "kind")}
        new = "".join(text for text in rows.values() if text not in written_out)
        parts.append(f"## {title}\n\n| Key | Default | Range | Meaning |\n|---|---|---|---|\n{new}")
        if again := [f"`{name}`" for name, text in rows.items() if text in written_out]:
            parts.append(f"It also takes {', '.join(again)}, as above.\n")
        written_out |= set(rows.values())
    return "\n".join(parts)


def row(section, name):
    field, limits = section.model_fields[name], bounds(shapes.annotation_of(section, name))
    return f"| `{name}` | {default(field)} | {limits} | {field.description} |\n"


def sections(path, section, kind=None):
    """Each table of keys under a section, with its title."""
    yield (f'`{path}`, kind "{kind}"' if kind else f"`{path}`" if path else "Top level"), section
    for name in section.model_fields:
        annotation, inner = shapes.annotation_of(section, name), f"{path}.{name}".lstrip(".")
        kinds = {form: kind for kind, form in shapes.kinds(annotation).items()}
        for option in map(shapes.bare, shapes.options(annotation)):
            if shapes.is_section(option) and kind in (None, "counts"):
                yield from sections(inner, option, kinds.get(option))
            elif get_origin(option) is dict and shapes.is_section(get_args(option)[1]):
                yield from sections(f"{inner}.NAME", get_args(option)[1])


def default(field):
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True, validated_data={})
    return "" if value is None or shapes.is_section(type(value)) else f"`{written(value)}`"


def written(value):
    match value:
        case bool():
            return str(value).lower()
        case str():
            return f'"{value}"'
        case list():
            return f"[{', '.join(map(written, value))}]"
        case float() if not math.isinf(value):
            return f"{value:g}"
    return str(value)


def bounds(annotation):
    limits = {}
    for option in shapes.options(annotation):
        limits |= shapes.limits(option)
    return ", ".join(
        f"{sign} {number(limits[name])}" for name, sign in BOUNDS.items() if name in limits
    )


def number(value):
    return "2⁶³" if value == 2**63 else f"{value:,.0f}" if value >= 1 else f"{value:g}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

"""What the schema's annotations allow."""

import types
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import ConfigDict, PlainValidator, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.base import Section
from hetersim.scenario.schema.choice import is_plugin

_LIKE_A_SECTION = ConfigDict(strict=True, allow_inf_nan=False)


def bare(annotation: Any) -> Any:
    """The type without its limits and validators."""
    return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation


def options(annotation: Any) -> list[Any]:
    """The members of a union other than None, or else the annotation alone."""
    if get_origin(bare(annotation)) not in (Union, types.UnionType):
        return [annotation]
    members = [member for member in get_args(bare(annotation)) if member is not types.NoneType]
    return [option for member in members for option in options(member)]


def is_section(annotation: Any) -> bool:
    kind = bare(annotation)
    return isinstance(kind, type) and get_origin(kind) is None and issubclass(kind, Section)


def limits(annotation: Any) -> dict[str, Any]:
    """Bounds such as `ge` and `min_length`, by name."""
    names = ("ge", "gt", "le", "lt", "min_length", "max_length", "allow_inf_nan")
    marks = _marks(getattr(annotation, "__metadata__", ()))
    return {name: getattr(mark, name) for mark in marks for name in names if hasattr(mark, name)}


def _marks(metadata: Iterable[Any]) -> Iterator[Any]:
    for mark in metadata:
        yield from mark.metadata if isinstance(mark, FieldInfo) else [mark]


def annotation_of(section: type[Section], name: str) -> Any:
    return section.model_fields[name].rebuild_annotation()


def kinds(annotation: Any) -> dict[str, type[Section]]:
    """For a choice among sections, such as `data`, the section of each `kind`."""
    sections = [option for option in options(annotation) if is_section(option)]
    return {
        kind: section
        for section in sections
        if len(sections) > 1
        for kind in get_args(section.model_fields["kind"].annotation)
    }


def errors_of(annotation: Any, value: Any) -> list[ErrorDetails]:
    """Why a value does not fit an annotation; empty if it does."""
    config = None if is_section(annotation) else _LIKE_A_SECTION
    try:
        TypeAdapter(annotation, config=config).validate_python(value)
    except ValidationError as error:
        return error.errors()
    return []


SECTIONS: dict[str, list[type[Section]]] = {
    name: options(field.annotation)
    for name, field in Scenario.model_fields.items()
    if all(map(is_section, options(field.annotation)))
}
"""The top-level keys that are tables of keys, with the forms that each may take."""

DATA_KINDS = kinds(annotation_of(Scenario, "data"))

_PLUGIN_KEYS = [
    (top, name)
    for top, forms in SECTIONS.items()
    for name, field in forms[0].model_fields.items()
    if any(isinstance(mark, PlainValidator) for mark in field.metadata)
]


def plugins_of(scenario: Scenario) -> dict[tuple[str, ...], Any]:
    """The user's own parts, named or passed from Python, by key."""
    values = {key: getattr(getattr(scenario, key[0]), key[1]) for key in _PLUGIN_KEYS}
    return {key: value for key, value in values.items() if is_plugin(value)}

"""Layers of settings: the file's base, then overrides, a cell of the sweep and a variant.

A layer replaces single keys of a section, and a key's value whole. Only a dotted key, such as
`"fleet.links.period_s"`, reaches inside a value.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

from hetersim.scenario.schema.learning import MODEL_KEY_OWNERS
from hetersim.scenario.shapes import DATA_KINDS, SECTIONS, annotation_of, errors_of
from hetersim.scenario.values import Key, Table, dotted, split_key

Layer: TypeAlias = dict[Key, Any]
"""New values by key. None or an empty table puts a key back to its default."""


def layer_of(table: Table) -> Layer:
    """The changes that a table of settings makes."""
    layer: Layer = {}
    for name, value in table.items():
        put(layer, split_key(name), value)
    return layer


def put(layer: Layer, key: Key, value: Any) -> None:
    """Add a change, in place of earlier ones to that key or inside it."""
    if len(key) == 1 and key[0] in SECTIONS and isinstance(value, dict):
        for name, item in value.items():
            put(layer, key + split_key(name), item)
        return
    for earlier in [other for other in layer if holds(key, other)]:
        del layer[earlier]
    layer[key] = value


def holds(outer: Key, inner: Key) -> bool:
    """Whether `inner` is `outer`, or a key inside it."""
    return inner[: len(outer)] == outer


def as_table(layer: Layer) -> Table:
    """The table that `layer_of` reads back."""
    table: Table = {}
    for key, value in layer.items():
        nested = len(key) == 2 and key[0] in SECTIONS and key[:1] not in layer
        target = table.setdefault(key[0], {}) if nested else table
        target[key[1] if nested else dotted(key)] = value
    return table


def applied(settings: Table, layer: Layer) -> Table:
    """New settings, without the inherited keys that the layer's choices leave no place for."""
    for key in list(_displaced(settings, layer)):
        settings = with_value(settings, key, None)
    for key in sorted(layer, key=len):
        settings = with_value(settings, key, layer[key])
    return settings


def with_value(table: Table, key: Key, value: Any) -> Table:
    """A copy of the table with one key changed."""
    name, inside = key[0], key[1:]
    if inside:
        old = table.get(name)
        if _unsets(value) and not isinstance(old, dict):
            return table
        return table | {name: with_value(old if isinstance(old, dict) else {}, inside, value)}
    if _unsets(value):
        return {other: item for other, item in table.items() if other != name}
    return table | {name: value}


def value_at(table: Any, key: Key) -> Any:
    """A key's value, or None."""
    for name in key:
        table = table.get(name) if isinstance(table, dict) else None
    return table


def _unsets(value: Any) -> bool:
    return value is None or (isinstance(value, dict) and not value)


def _displaced(settings: Table, layer: Layer) -> Iterator[Key]:
    changed = {key[:2] for key, value in layer.items() if not _unsets(value)}
    for one, other in (("classes", "devices"), ("devices", "classes")):
        if ("fleet", one) in changed:
            yield "fleet", other
    bits = value_at(settings, ("precision", "bits"))
    if layer.get(("precision", "policy")) == "fixed" and isinstance(bits, dict):
        yield "precision", "bits"
    if ("model", "kind") in layer:
        kind = layer["model", "kind"]
        yield from (("model", name) for name, owner in MODEL_KEY_OWNERS.items() if owner != kind)
    if ("data", "kind") in layer:
        yield from _foreign_data_keys(settings, str(layer["data", "kind"]))


def _foreign_data_keys(settings: Table, kind: str) -> Iterator[Key]:
    old = DATA_KINDS.get(str(value_at(settings, ("data", "kind"))))
    new = DATA_KINDS.get(kind)
    if old is None or new is None or old is new:
        return
    for name, value in settings["data"].items():
        taken = name in new.model_fields and not errors_of(annotation_of(new, name), value)
        if name in old.model_fields and not taken:
            yield "data", name

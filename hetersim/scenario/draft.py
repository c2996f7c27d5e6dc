"""A scenario as it was written, with any overrides, before its variants are worked out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from hetersim.errors import InputError, did_you_mean
from hetersim.scenario.explain import FILE_KEYS, shown
from hetersim.scenario.layers import Layer, applied, as_table, holds, layer_of, put
from hetersim.scenario.values import Key, Table, dotted, leaves, split_key

ONLY_VARIANT = "base"


@dataclass
class Draft:
    description: Any = ""
    seeds: Any = field(default_factory=lambda: [0])
    base: Table = field(default_factory=dict)
    variants: dict[str, Layer] = field(default_factory=lambda: {ONLY_VARIANT: {}})
    sweep: dict[Key, Any] = field(default_factory=dict)

    def change(self, table: Table) -> Layer:
        """Apply a file's keys, or overrides. Returns the changes that were made to the base."""
        layer: Layer = {}
        # Variants come first, since a sweep may name them.
        for text, value in sorted(table.items(), key=lambda item: item[0].startswith("sweep")):
            key = self.key_of(text)
            if key[0] == "variants":
                self._change_variants(key[1:], value)
            elif key[0] == "sweep":
                self._change_sweep(text.partition(".")[2], value)
            elif len(key) == 1 and key[0] in FILE_KEYS:
                setattr(self, key[0], value)
            else:
                put(layer, key, value)
        self.base = applied(self.base, layer)
        return layer

    def key_of(self, text: str) -> Key:
        """A dotted key's parts. The name of a known variant needs no quotes, whatever it holds."""
        for name in sorted(self.variants, key=len, reverse=True):
            if f"{text}.".startswith(prefix := f"variants.{name}."):
                inside = text.removeprefix(prefix) if len(text) >= len(prefix) else ""
                return ("variants", name, *(split_key(inside) if inside else ()))
        return split_key(text)

    def unsweep(self, overrides: Table, base: Layer) -> Iterator[Key]:
        """Stop sweeping the keys that overrides fix, or whose variant they remove. Name them."""
        inside = [key for key in map(self.key_of, overrides) if key[0] == "variants" and key[2:]]
        for swept in list(self.sweep):
            orphan = swept[0] == "variants" and swept[2:] and swept[1] not in self.variants
            if orphan or any(holds(key, swept) for key in [*base, *inside]):
                del self.sweep[swept]
                yield swept

    def as_table(self) -> Table:
        """The table that `change` reads back."""
        table = {"description": self.description, "seeds": self.seeds} | self.base
        if self.variants != {ONLY_VARIANT: {}}:
            table["variants"] = {name: as_table(layer) for name, layer in self.variants.items()}
        if self.sweep:
            table["sweep"] = {dotted(key): values for key, values in self.sweep.items()}
        return table

    def _change_variants(self, key: Key, value: Any) -> None:
        if len(key) > 1:
            put(self._variant(key[0]), key[1:], value)
        elif key:
            if not key[0].strip():
                raise InputError("a variant has no name. Name it, as in [variants.fast].")
            self.variants[key[0]] = layer_of(_table(value, ("variants", *key), "variants.NAME"))
        else:
            self.variants = {}
            for name, table in _table(value, ("variants",), "variants.NAME").items():
                self._change_variants((name,), table)
            self.variants = self.variants or {ONLY_VARIANT: {}}

    def _change_sweep(self, text: str, value: Any) -> None:
        if not text:
            self.sweep = {}
            for name, values in _table(value, ("sweep",), "sweep").items():
                self._change_sweep(name, values)
            return
        key = self.key_of(text)
        key = self.key_of(key[0]) if len(key) == 1 else key  # sweep."round.deadline_s"
        nested = leaves(value, key) if isinstance(value, dict) and value else [(key, value)]
        for swept, values in nested:
            if swept[0] == "variants" and len(swept) > 2:
                self._variant(swept[1])
            if values is None or values == {}:
                self.sweep.pop(swept, None)
            else:
                self.sweep[swept] = values

    def _variant(self, name: str) -> Layer:
        if name not in self.variants:
            raise InputError(f"there is no variant {name!r}. {did_you_mean(name, self.variants)}")
        return self.variants[name]


def _table(value: Any, key: Key, header: str) -> Table:
    if value is not None and not isinstance(value, dict):
        raise InputError(
            f"{dotted(key)} cannot be {shown(value)}. Make it a table, under [{header}]."
        )
    return value or {}

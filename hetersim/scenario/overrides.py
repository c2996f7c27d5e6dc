"""Overrides: `--set KEY=VALUE` on the command line, and `overrides=` in Python."""

import re
import tomllib
from collections.abc import Iterable
from typing import Any

from hetersim.errors import InputError
from hetersim.scenario.values import Table, names_a_path

_ASSIGNMENT = re.compile(r"""((?:"[^"]*"|'[^']*'|[^="'])+)=(.*)""", re.DOTALL)
_LOOSE_NUMBER = re.compile(r"[-+]?((\d+\.|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
"""Numbers as people type them, such as .5, that TOML does not allow."""


def parse_assignments(assignments: Iterable[str] | None) -> Table:
    """The overrides that `KEY=VALUE` texts stand for. A value is TOML, or else a bare string."""
    overrides: Table = {}
    for assignment in assignments or ():
        match = _ASSIGNMENT.fullmatch(assignment)
        if not match or not match[2].strip():
            raise InputError(
                f"--set {assignment}: it needs a key and a value, as in --set round.deadline_s=30."
            )
        key = match[1].strip()
        overrides.pop(key, None)  # the last one given is applied last
        overrides[key] = _value(key, match[2].strip())
    return overrides


def _value(key: str, text: str) -> Any:
    try:
        (value,) = tomllib.loads(f"value = {text}").values()
    except (ValueError, RecursionError):
        if names_a_path(key):
            return text
        if text[0] not in "[{":
            return float(text) if _LOOSE_NUMBER.fullmatch(text) else text
        raise InputError(
            f"--set {key}: {text[:60]} is not a TOML list or table. Write it as in '[1, 2]' or "
            "'{ path = \"links.csv\" }', with the single quotes for the shell."
        ) from None
    return text if names_a_path(key) and not isinstance(value, str | list | dict) else value

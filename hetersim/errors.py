"""The one error that users are meant to see."""

import difflib
from collections.abc import Iterable

_LISTED = 20


class InputError(ValueError):
    """Bad input. The message names the file, the key or line, and the fix."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `word`, or else lists the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := difflib.get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    names = list(by_folded.values())
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return f"Choose from {', '.join(map(repr, names[:_LISTED]))}{more}."

"""The errors that users are meant to see."""

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hetersim.results.results import Results

_LISTED = 20


class InputError(ValueError):
    """Bad input. The message names the file, the key or line, and the fix."""


class BatchError(RuntimeError):
    """Some runs failed, or could not be saved. `results` holds the others, if it can."""

    def __init__(self, message: str, results: "Results | None" = None) -> None:
        super().__init__(message)
        self.results = results


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `word`, or else lists the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := difflib.get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    names = list(by_folded.values())
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return f"Choose from {', '.join(map(repr, names[:_LISTED]))}{more}."


def how_to_install(extra: str, package: str) -> str:
    """A sentence with two ways to get an extra. Neither asks an index for hetersim itself."""
    return f'Run `pip install ".[{extra}]"` in hetersim\'s folder, or `pip install {package}`.'

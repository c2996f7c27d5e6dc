"""The rows of the summary. Making them needs no pandas, so a run without a report starts fast."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hetersim.results.groups import Group
from hetersim.results.intervals import estimate, paired

COLUMNS = (
    *("metric", "mean", "ci_low", "ci_high"),
    *("diff", "diff_low", "diff_high", "seeds", "diverged"),
)
"""They follow `variant` and the swept keys."""


def summary_rows(
    pairs: Iterable[tuple[Group, Group | None]], metrics: Sequence[str]
) -> Iterator[tuple[Any, ...]]:
    """A row for each metric of each group, with its difference from the group paired with it.

    A metric that is not defined reads NaN, but a class that a variant lacks has no rows.
    """
    for group, baseline in pairs:
        label = (group.variant, *(value for _, value in group.cell))
        diverged = len(group.diverged)
        for metric in metrics:
            values = group.values(metric)
            if not values and "/" in metric:
                continue
            own = estimate(values.values())
            diff = paired(values, baseline.values(metric) if baseline else {})
            bounds = (own.mean, own.low, own.high, diff.mean, diff.low, diff.high)
            yield (*label, metric, *bounds, own.seeds, diverged)

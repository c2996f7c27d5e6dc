"""The `round` section with its defaults filled in, in whole numbers and microseconds."""

import math
from dataclasses import dataclass
from fractions import Fraction

from hetersim.errors import InputError
from hetersim.fleet.channel import HORIZON_US, NEVER
from hetersim.fleet.traces import SECOND_US
from hetersim.scenario.schema.rounds import Round


@dataclass(frozen=True)
class Rules:
    select: int
    invited: int
    """How many are selected, with over-selection."""
    min_selected: int
    window_us: int
    allowed_us: int
    update_fraction: Fraction
    concurrency: int
    buffer: int

    @classmethod
    def of(cls, settings: Round, clients: int, with_samples: int) -> "Rules":
        if settings.min_selected is not None and settings.min_selected > clients:
            raise InputError(
                f"round.min_selected is {settings.min_selected:,}, but there are only {clients:,} "
                f"clients, so no round could start. Lower it to {clients:,} or less."
            )
        select = settings.wanted(clients)
        return cls(
            select=select,
            invited=min(math.ceil(select * _as_written(settings.over_selection)), clients),
            min_selected=settings.min_selected or max(min(10, select, with_samples), 1),
            window_us=microseconds(settings.selection_window_s),
            allowed_us=microseconds(settings.deadline_s),
            update_fraction=_as_written(settings.update_fraction),
            concurrency=max(min(settings.running(clients), with_samples), 1),
            buffer=settings.buffered(clients),
        )

    def needed(self, selected: int) -> int:
        """The updates that commit a round."""
        share = self.update_fraction
        return max(-(-min(self.select, selected) * share.numerator // share.denominator), 1)


def microseconds(seconds: float) -> int:
    return round(seconds * SECOND_US) if seconds * SECOND_US < HORIZON_US else NEVER


def _as_written(number: float) -> Fraction:
    """The decimal that the user typed, so that 1.1 × 50 is 55 and not a little more."""
    return Fraction(repr(number))

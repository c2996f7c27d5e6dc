"""The devices that could be selected now: online, idle and with samples to train on."""

import numpy as np

from hetersim.arrays import Bools, Ints
from hetersim.fleet.census import poll, scan
from hetersim.fleet.fleet import ONLINE, Fleet
from hetersim.luck import Luck
from hetersim.policies.view import Devices, ServerView

_NONE_BUSY = np.zeros(0, np.bool_)
_NOBODY = np.zeros(0, np.int64)


class Candidates:
    """Found on demand, in a random order that depends on the seed and the round alone."""

    def __init__(self, fleet: Fleet, view: ServerView, busy: Bools | None) -> None:
        self._fleet, self._view = fleet, view
        self._busy = _NONE_BUSY if busy is None else busy
        self._found, self._position = _NOBODY, 0

    @property
    def population(self) -> int:
        """The devices in the fleet, candidates or not."""
        return len(self._fleet)

    def draw(self, count: int, by_size: bool = False) -> Devices:
        """`count` random candidates, or all if there are fewer.

        A longer draw starts with a shorter one. `by_size` draws in proportion to data size.
        """
        if by_size:
            return Devices(self._draw_by_size(count), self._fleet)
        hardware, known = self._fleet.hardware, len(self._found)
        if known < count and self._position < len(self._fleet):
            more = np.empty(min(count, len(self._fleet)) - known, np.int64)
            self._position, found = scan(
                hardware.channels[ONLINE],
                hardware.samples,
                self._busy,
                self._view.now_us,
                self._view.selection_key,
                self._view.turn,
                self._position,
                more,
            )
            self._found = np.concatenate((self._found, more[:found])) if known else more[:found]
        return Devices(self._found[:count], self._fleet)

    def include(self, ids: Ints) -> Bools:
        """Whether each of these devices is a candidate."""
        ids = np.ascontiguousarray(ids, np.int64)
        hardware, answers = self._fleet.hardware, np.empty(len(ids), np.bool_)
        if len(ids) and not 0 <= ids.min() <= ids.max() < len(self._fleet):
            raise IndexError(f"devices are numbered from 0 to {len(self._fleet) - 1}")
        poll(
            hardware.channels[ONLINE], hardware.samples, self._busy, self._view.now_us, ids, answers
        )
        return answers

    def among(self, ids: Ints) -> Devices:
        """Those of these devices that are candidates."""
        return Devices(np.asarray(ids, np.int64)[self.include(ids)], self._fleet)

    def _draw_by_size(self, count: int) -> Ints:
        """Pick samples of the whole fleet's data, and keep the new candidates that own them."""
        ends = self._view.cumulative_sizes
        luck = Luck(self._view.selection_key).of(self._view.turn)
        found: dict[int, None] = {}
        first, tries = 0, count + 8
        while len(found) < count and first < len(ends) and ends[-1]:
            picks = luck.of(0).uniform(np.arange(first, first + tries)) * ends[-1]
            owners = ends.searchsorted(picks.astype(np.int64), "right")
            found |= dict.fromkeys(self.among(owners).ids.tolist())
            first, tries = first + tries, 2 * tries
        drawn = np.fromiter(found, np.int64)[:count]
        if len(drawn) == count:
            return drawn
        # Few are left. Racing exponential clocks, each at the rate of its size, ranks them all.
        rest = np.setdiff1d(self.draw(len(ends)).ids, drawn, assume_unique=True)
        clocks = -np.log(luck.of(1).uniform(rest)) / self._fleet.sizes[rest]
        return np.concatenate((drawn, rest[np.argsort(clocks)[: count - len(drawn)]]))

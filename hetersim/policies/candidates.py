"""The devices that could be selected now: online, idle and with samples to train on."""

import numpy as np

from hetersim.arrays import Bools
from hetersim.fleet.census import scan
from hetersim.fleet.fleet import ONLINE, Fleet
from hetersim.policies.view import Devices, ServerView

_NONE_BUSY = np.zeros(0, np.bool_)
_NOBODY = np.zeros(0, np.int64)


class Candidates:
    """Found on demand, in a random order that depends on the seed and the round alone."""

    def __init__(self, fleet: Fleet, view: ServerView, turn: int, busy: Bools | None) -> None:
        self._fleet, self._view, self._turn = fleet, view, turn
        self._busy = _NONE_BUSY if busy is None else busy
        self._found, self._position = _NOBODY, 0

    def draw(self, count: int) -> Devices:
        """The first `count` candidates, or all if there are fewer."""
        hardware, known = self._fleet.hardware, len(self._found)
        if known < count and self._position < len(self._fleet):
            more = np.empty(min(count, len(self._fleet)) - known, np.int64)
            self._position, found = scan(
                hardware.channels[ONLINE],
                hardware.samples,
                self._busy,
                self._view.now_us,
                self._view.selection_key,
                self._turn,
                self._position,
                more,
            )
            self._found = np.concatenate((self._found, more[:found])) if known else more[:found]
        return Devices(self._found[:count], self._fleet)

"""What a policy may see: only what a real server could know by now."""

import math

from hetersim.arrays import Array, Ints
from hetersim.fleet.channel import NEVER
from hetersim.fleet.fleet import Fleet
from hetersim.fleet.traces import SECOND_US
from hetersim.luck import Luck, Purpose


class Devices:
    """Some devices, and what they tell the server when they check in."""

    def __init__(self, ids: Ints, fleet: Fleet) -> None:
        self.ids = ids
        self._fleet = fleet

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def classes(self) -> Array:
        """Each device's index into `ServerView.class_names`."""
        return self._fleet.class_of[self.ids]

    @property
    def samples(self) -> Ints:
        """The samples that each device's task would use."""
        return self._fleet.hardware.samples[self.ids]


class ServerView:
    def __init__(self, fleet: Fleet, seed: int) -> None:
        self.class_names = fleet.class_names
        self.round = 0
        self.now_us = 0
        self.deadline_s = math.inf
        self.selection_key = 0
        self._selection = Luck(seed).of(Purpose.SELECTION)

    def begin(self, number: int, allowed_us: int) -> None:
        self.round = number
        self.deadline_s = allowed_us / SECOND_US if allowed_us < NEVER else math.inf
        self.selection_key = self._selection.of(number).key

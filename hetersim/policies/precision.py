"""At how many bits each task runs. The `learned` policy has a file of its own."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from hetersim.arrays import Bools, Ints
from hetersim.policies.inside import InsideView
from hetersim.policies.view import Devices, ServerView


class Precision(Protocol):
    """It may also have `needs`, and `observe(reports)`."""

    def bits(self, devices: Devices, view: ServerView) -> Ints:
        """A width for each device. Built-in policies change nothing when they are asked."""


@dataclass
class ByClass:
    """`fixed` is the same width for every class."""

    widths: Ints

    def bits(self, devices: Devices, view: ServerView) -> Ints:
        return self.widths[devices.classes]


@dataclass
class Deadline:
    """The widest width that is likely to be on time, going by the device's profile."""

    confidence: float
    needs: ClassVar = {"deadline"}

    def bits(self, devices: Devices, view: ServerView) -> Ints:
        widths = view.widths(devices)
        return widest(widths, view.on_time_chance(devices, widths) >= self.confidence)


@dataclass
class Client:
    """The device chooses, and so must download the widest model that it might want."""

    confidence: float
    needs: ClassVar = {"deadline", "device"}

    def bits(self, devices: Devices, view: ServerView) -> Ints:
        assert isinstance(view, InsideView)
        widths = view.widths(devices)
        return widest(widths, view.own_chance(devices, widths) >= self.confidence)


class Oracle:
    """The upper bound: the widest width that will be on time."""

    needs: ClassVar = {"deadline", "oracle"}

    def bits(self, devices: Devices, view: ServerView) -> Ints:
        assert isinstance(view, InsideView)
        widths = view.widths(devices)
        return widest(widths, view.will_be_on_time(devices, widths))


def widest(widths: Ints, fits: Bools) -> Ints:
    """Of each row of ascending widths, the widest that fits, or else the narrowest."""
    chosen: Ints = np.where(fits, widths, widths[:, :1]).max(axis=1)
    return chosen

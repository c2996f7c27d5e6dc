"""The policies that a scenario names."""

import numpy as np

from hetersim.arrays import Ints
from hetersim.errors import InputError
from hetersim.policies.candidates import Candidates
from hetersim.policies.view import Devices, ServerView
from hetersim.scenario.schema import Scenario


class Policies:
    def __init__(self, scenario: Scenario, class_names: tuple[str, ...]) -> None:
        bits = scenario.precision.bits
        if not isinstance(bits, dict):
            bits = dict.fromkeys(class_names, bits)
        for name in (name for name in class_names if name not in bits):
            raise InputError(f"precision.bits: class {name!r} has no width. Give it one.")
        self._by_class = np.array([bits[name] for name in class_names])

    def select(self, candidates: Candidates, count: int, view: ServerView) -> Ints:
        return candidates.draw(count).ids

    def bits(self, devices: Devices, view: ServerView) -> Ints:
        return self._by_class[devices.classes]

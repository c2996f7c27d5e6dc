"""What the server's processes share."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
import simpy

from hetersim.arrays import Bools, Ints
from hetersim.fleet.channel import NEVER
from hetersim.fleet.fleet import Fleet
from hetersim.policies.candidates import Candidates
from hetersim.policies.choose import Policies
from hetersim.policies.view import Devices, ServerView
from hetersim.protocol.rules import Rules
from hetersim.protocol.tasks import Tasks

Result = TypeVar("Result")
Process: TypeAlias = Generator[simpy.Event, Any, Result]


@dataclass
class Server:
    env: simpy.Environment
    rules: Rules
    fleet: Fleet
    tasks: Tasks
    policies: Policies
    view: ServerView
    commits: int = 0

    @property
    def now_us(self) -> int:
        return int(self.env.now)

    def after(self, allowed_us: int) -> int:
        return min(self.now_us + allowed_us, NEVER)

    def candidates(self, turn: int = 0, busy: Bools | None = None) -> Candidates:
        """Who could be selected now. `turn` counts the selections made earlier in this round."""
        self.view.now_us = self.now_us
        return Candidates(self.fleet, self.view, turn, busy)

    def dispatch(
        self, devices: Ints, slots: Ints, deadline_us: int, repeats: Ints | None = None
    ) -> None:
        """Give each device its width, and start its task."""
        bits = self.policies.bits(Devices(devices, self.fleet), self.view)
        repeats = np.zeros_like(devices) if repeats is None else repeats
        self.tasks.quote(slots, self.view.round, devices, repeats, bits)
        self.tasks.start(slots, deadline_us, self.commits)

"""What the server's processes share."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
import simpy

from hetersim.arrays import Array, Bools, Floats, Ints
from hetersim.fleet.channel import NEVER
from hetersim.fleet.fleet import Fleet
from hetersim.fleet.traces import SECOND_US
from hetersim.policies.candidates import Candidates
from hetersim.policies.choose import Policies
from hetersim.policies.reports import Reports
from hetersim.policies.view import Devices
from hetersim.protocol.records import AGGREGATED, DISCARDED, Round
from hetersim.protocol.rules import Rules
from hetersim.protocol.tasks import Tasks

Result = TypeVar("Result")
Process: TypeAlias = Generator[simpy.Event, Any, Result]


def on_time(records: Array) -> Bools:
    arrived: Bools = (records["outcome"] == AGGREGATED) | (records["outcome"] == DISCARDED)
    return arrived


def _keeping_errors(phase: Process[Result]) -> Process[Result | Exception]:
    """SimPy would rebuild an error from its `args`, which a user's own class may not survive."""
    try:
        return (yield from phase)
    except Exception as error:
        return error


@dataclass
class Server:
    env: simpy.Environment
    rules: Rules
    fleet: Fleet
    tasks: Tasks
    policies: Policies
    commits: int = 0

    def __post_init__(self) -> None:
        self.view = self.policies.view

    @property
    def now_us(self) -> int:
        return int(self.env.now)

    def after(self, allowed_us: int) -> int:
        return min(self.now_us + allowed_us, NEVER)

    def process(self, phase: Process[Result]) -> Process[Result]:
        """Run a phase as a SimPy process, and wait for it."""
        ending: Result | Exception = yield self.env.process(_keeping_errors(phase))
        if isinstance(ending, Exception):
            raise ending
        return ending

    def candidates(self, turn: int = 0, busy: Bools | None = None) -> Candidates:
        """Who could be selected now. `turn` counts the selections made earlier in this round."""
        self.view.now_us, self.view.turn = self.now_us, turn
        return Candidates(self.fleet, self.view, busy)

    def select(self, candidates: Candidates, count: int) -> Ints:
        return self.policies.selector.select(candidates, count, self.view)

    def dispatch(
        self, devices: Ints, slots: Ints, deadline_us: int, repeats: Ints | None = None
    ) -> None:
        """Give each device its width, and start its task."""
        bits = self.policies.precision.bits(Devices(devices, self.fleet), self.view)
        repeats = np.zeros_like(devices) if repeats is None else repeats
        self.tasks.quote(slots, self.view.round, devices, repeats, bits)
        self.policies.tariff.charge(self.tasks.rows, slots, bits)
        self.tasks.start(slots, deadline_us, self.commits)

    def reports(self, ended: Round, losses: Floats | None, sees_drops: bool) -> Reports:
        """What the server heard. `losses` has two rows, with a column for each arrival.

        Unless it `sees_drops` as they happen, it waits for a drop-out until the round ends.
        """
        tasks = ended.tasks
        devices, arrived = Devices(tasks["device"].copy(), self.fleet), on_time(tasks)
        end_us = np.where(arrived | sees_drops, tasks["end_us"], ended.end_us)
        ordered, measured = devices.batches, None
        if losses is not None:
            measured = np.full((2, len(tasks)), np.nan)
            measured[:, arrived] = losses
        return Reports(
            round=ended.number,
            ids=devices.ids,
            classes=devices.classes,
            bits=tasks["bits"].copy(),
            samples=devices.samples,
            batches=np.where(arrived, tasks["steps"], ordered),
            arrived=arrived,
            whole=arrived & (tasks["steps"] == ordered),
            elapsed_s=(end_us - tasks["start_us"]) / SECOND_US,
            stage_s=np.where(arrived[:, None], tasks["busy_us"] / SECOND_US, np.nan),
            measured_losses=measured,
        )

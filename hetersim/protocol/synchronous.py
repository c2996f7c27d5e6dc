"""A synchronous round: selection, configuration and reporting."""

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.fleet.traces import SECOND_US
from hetersim.protocol.engine import judge
from hetersim.protocol.records import COMMITTED, FAILED, TOO_FEW, Round
from hetersim.protocol.server import Process, Server


class Synchronous:
    def __init__(self, server: Server) -> None:
        self.server = server

    def round(self, number: int) -> Process[Round]:
        server, env = self.server, self.server.env
        start_us, allowed_us = server.now_us, server.policies.deadline.allowed_us
        server.view.begin(number, allowed_us)
        devices = yield from server.process(self.selection())
        if len(devices):
            deadline_us = server.after(allowed_us)
            slots = yield from server.process(self.configuration(devices, deadline_us))
            outcome = yield from server.process(self.reporting(slots, deadline_us))
        else:
            yield env.timeout(max(SECOND_US - server.rules.window_us, 0))
            outcome = TOO_FEW
        server.commits += outcome == COMMITTED
        return Round(number, start_us, server.now_us, allowed_us, outcome, server.tasks.collect())

    def selection(self) -> Process[Ints]:
        """Wait out the window, then select among those online, or nobody if they are too few."""
        server, rules = self.server, self.server.rules
        yield server.env.timeout(rules.window_us)
        candidates = server.candidates()
        if len(candidates.draw(max(rules.min_selected, rules.invited))) < rules.min_selected:
            return np.zeros(0, np.int64)
        return server.select(candidates, rules.invited)

    def configuration(self, devices: Ints, deadline_us: int) -> Process[Ints]:
        """Send each device the model at its own width. The server takes no time over it."""
        slots = np.arange(len(devices))
        self.server.dispatch(devices, slots, deadline_us)
        yield self.server.env.timeout(0)
        return slots

    def reporting(self, slots: Ints, deadline_us: int) -> Process[int]:
        """Wait for enough updates or for the deadline, then stop whatever still runs."""
        server, rules = self.server, self.server.rules
        yield server.tasks.arrivals(min(rules.select, len(slots)), deadline_us)
        records = server.tasks.stop(slots)
        commits = judge(records, server.now_us, rules.select, rules.needed(len(slots)))
        return COMMITTED if commits else FAILED

    def versions_in_flight(self) -> set[int]:
        return set()

    def close(self) -> Array:
        """The tasks that still run when the run ends: none."""
        return self.server.tasks.collect()

"""Buffered mode (FedBuff): tasks always run, and the server steps after every few arrivals."""

from collections import Counter, deque

import numpy as np

from hetersim.arrays import Array
from hetersim.fleet.channel import NEVER
from hetersim.fleet.traces import SECOND_US
from hetersim.protocol.records import (
    AGGREGATED,
    COMMITTED,
    DISCARDED,
    FAILED,
    OFFLINE,
    SURPLUS,
    TOO_FEW,
    Round,
)
from hetersim.protocol.server import Process, Server

_LOST_PER_SLOT = 100
"""A step fails after this many lost tasks for each slot."""


class Buffered:
    def __init__(self, server: Server) -> None:
        self.server = server
        self._free = list(range(server.rules.concurrency))
        self._ended: deque[int] = deque()
        self._busy = np.zeros(len(server.fleet), np.bool_)
        self._repeats: Counter[int] = Counter()
        self._turns = 0

    def round(self, number: int) -> Process[Round]:
        server, rules = self.server, self.server.rules
        start_us = server.now_us
        if number == 1:
            yield server.env.timeout(rules.window_us)
        server.view.begin(number, NEVER)
        self._repeats.clear()
        self._turns = 0
        outcome = yield from self._fill_buffer(server.after(rules.allowed_us))
        records = server.tasks.collect()
        if outcome == TOO_FEW:
            yield server.env.timeout(max(start_us + SECOND_US - server.now_us, 0))
        if outcome == COMMITTED:
            server.commits += 1
        else:
            records["outcome"][records["outcome"] == AGGREGATED] = DISCARDED
        return Round(number, start_us, server.now_us, rules.allowed_us, outcome, records)

    def _fill_buffer(self, deadline_us: int) -> Process[int]:
        server, rules = self.server, self.server.rules
        arrived = lost = 0
        while arrived < rules.buffer:
            if lost == _LOST_PER_SLOT * rules.concurrency:
                return FAILED
            if self._ended:
                on_time = self._take(self._ended.popleft())
                arrived, lost = arrived + on_time, lost + (not on_time)
                continue
            if server.now_us >= deadline_us and (arrived or lost or self._turns):
                return FAILED
            self._refill()
            if len(self._free) == rules.concurrency:
                return TOO_FEW
            # While a slot is empty, look for a device again every second.
            until_us = min(deadline_us, server.after(SECOND_US)) if self._free else deadline_us
            ended = yield server.tasks.arrivals(1, until_us, or_losses=True)
            if len(ended) > 1:
                ended = ended[np.argsort(server.tasks.rows["serial"][ended])]
            self._ended.extend(ended.tolist())
        return COMMITTED

    def _refill(self) -> None:
        server = self.server
        self._turns += 1
        if not self._free:
            return
        candidates = server.candidates(self._turns, self._busy)
        devices = server.select(candidates, len(self._free))
        if len(devices):
            chosen = devices.tolist()
            repeats = np.array([self._repeats[device] for device in chosen])
            self._repeats.update(chosen)
            self._busy[devices] = True
            slots = np.array([self._free.pop() for _ in chosen])
            server.dispatch(devices, slots, NEVER, repeats)

    def _take(self, slot: int) -> bool:
        """Free the slot of a task that has ended, and say whether its update arrived."""
        record = self.server.tasks.stop(np.array([slot]))[0]
        self._busy[record["device"]] = False
        self._free.append(slot)
        return bool(record["outcome"] == AGGREGATED)

    def _taken(self) -> Array:
        taken = np.ones(self.server.rules.concurrency, np.bool_)
        taken[self._free] = False
        return np.flatnonzero(taken)

    def versions_in_flight(self) -> set[int]:
        """The models that running tasks started from."""
        return set(self.server.tasks.rows["version"][self._taken()].tolist())

    def close(self) -> Array:
        """Stop the tasks that still run when the run ends."""
        tasks, slots = self.server.tasks, self._taken()
        tasks.stop(slots[np.argsort(tasks.rows["serial"][slots])])
        records = tasks.collect()
        records["outcome"][records["outcome"] != OFFLINE] = SURPLUS
        return records

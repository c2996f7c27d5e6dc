"""The tasks in flight. A task is a row, and the server is woken only when it must act."""

import numpy as np
import simpy

from hetersim.arrays import Array, Ints
from hetersim.fleet.channel import NEVER
from hetersim.fleet.costs import TASK, quote
from hetersim.fleet.fleet import Hardware
from hetersim.jit import bound
from hetersim.protocol import engine
from hetersim.protocol.link import idle_link
from hetersim.protocol.records import RECORD
from hetersim.protocol.tree import empty_tree
from hetersim.scenario.schema.fleet import Server


class Tasks:
    """A fixed number of slots, each of which holds one task at a time."""

    def __init__(
        self, env: simpy.Environment, hardware: Hardware, slots: int, server: Server
    ) -> None:
        self.rows = np.zeros(slots, TASK)
        self._env, timers = env, empty_tree(slots, NEVER)
        link = idle_link(slots, server.down_mbps, server.up_mbps) if any(hardware.shared) else None
        self._quote = bound(quote, hardware, self.rows)
        self._launch = bound(engine.launch, hardware, self.rows, timers)
        self._advance = bound(engine.advance, hardware, self.rows, timers, link)
        self._stop = bound(engine.stop, hardware, self.rows, timers, link)
        self._ended = np.zeros(slots, np.int64)
        self._records = np.zeros(slots, RECORD)
        self._recorded = self._started = 0

    def quote(self, slots: Ints, number: int, devices: Ints, repeats: Ints, bits: Ints) -> None:
        """Draw the tasks' costs. `repeats` counts a device's earlier tasks in this round."""
        self._quote(slots, number, devices, repeats, bits)

    def start(self, slots: Ints, deadline_us: int, version: int) -> None:
        self._launch(slots, self._now_us, deadline_us, self._started, version)
        self._started += len(slots)

    def arrivals(self, count: int, until_us: int, or_losses: bool = False) -> simpy.Event:
        """An event for when `count` updates have arrived, or else for `until_us`.

        It comes after everything else at that instant, and its value is the slots that have ended.
        With no limit, it also comes once no task is running.
        """
        wake_us, ended = self._advance(self._now_us, until_us, count, or_losses, self._ended)
        return self._env.timeout(wake_us - self._now_us, self._ended[:ended])

    def stop(self, slots: Ints) -> Array:
        """Free the slots and record their tasks, charging any that still run for what they used."""
        first, self._recorded = self._recorded, self._recorded + len(slots)
        if self._recorded > len(self._records):
            self._records = np.resize(self._records, 2 * self._recorded)
        records = self._records[first : self._recorded]
        self._stop(slots, self._now_us, records)
        return records

    def collect(self) -> Array:
        """All that was recorded since the last call."""
        records, self._recorded = self._records[: self._recorded], 0
        return records

    @property
    def _now_us(self) -> int:
        return int(self._env.now)

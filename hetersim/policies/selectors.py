"""Who is selected. Oort has a file of its own."""

import math
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

import numpy as np

from hetersim.arrays import Ints
from hetersim.policies.candidates import Candidates
from hetersim.policies.ledger import Ledger
from hetersim.policies.reports import Reports
from hetersim.policies.view import ServerView


class Selector(Protocol):
    """It may also have `needs`, and `observe(reports)`."""

    def select(self, candidates: Candidates, count: int, view: ServerView) -> Ints:
        """At most `count` distinct candidates."""


class Random:
    def select(self, candidates: Candidates, count: int, view: ServerView) -> Ints:
        return candidates.draw(count).ids


@dataclass
class FedCS:
    """Of the devices polled, the quickest whose estimated times fit the deadline."""

    poll: float = 3
    needs: ClassVar = {"deadline"}

    def select(self, candidates: Candidates, count: int, view: ServerView) -> Ints:
        pool = candidates.draw(math.ceil(self.poll * count))
        estimated_s = view.estimated_s(pool)
        quickest = np.argsort(estimated_s, kind="stable")[:count]
        return pool[quickest[estimated_s[quickest] <= view.deadline_s]].ids


@dataclass
class PowerOfChoice:
    """Of devices drawn by data size, those with the highest last-known loss, unknown ones first."""

    poll: float = 2
    known: Ledger = field(default_factory=lambda: Ledger(loss=math.inf))
    needs: ClassVar = {"losses"}

    def select(self, candidates: Candidates, count: int, view: ServerView) -> Ints:
        pool = candidates.draw(math.ceil(self.poll * count), by_size=True).ids
        return pool[np.argsort(-self.known["loss"][self.known.find(pool)], kind="stable")[:count]]

    def observe(self, reports: Reports) -> None:
        rows = self.known.enter(reports.ids[reports.arrived])
        self.known["loss"][rows] = reports.loss[reports.arrived]

"""The policies that a scenario names."""

import copy
from typing import Any

import numpy as np

from hetersim.arrays import Ints
from hetersim.fleet.fleet import Fleet
from hetersim.policies.deadlines import FixedDeadline, QuantileDeadline
from hetersim.policies.inside import InsideView
from hetersim.policies.learned import Learned
from hetersim.policies.oort import Oort
from hetersim.policies.own import OwnPrecision, OwnSelector
from hetersim.policies.precision import ByClass, Client, Deadline, Oracle, Precision
from hetersim.policies.reports import Reports
from hetersim.policies.selectors import FedCS, PowerOfChoice, Random, Selector
from hetersim.policies.tariff import Tariff
from hetersim.policies.view import Devices, ServerView
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.choice import is_plugin

_POLLING = {"oort": Oort, "power-of-choice": PowerOfChoice, "fedcs": FedCS}
_ADAPTIVE = {"deadline": Deadline, "learned": Learned, "client": Client, "oracle": Oracle}


class Policies:
    """One run's selector, precision policy and deadline, with the view that they are given."""

    def __init__(
        self, scenario: Scenario, fleet: Fleet, seed: int, cohort: int, allowed_us: int
    ) -> None:
        self.tariff = Tariff(fleet, scenario, cohort)
        self.selector = selector_of(scenario)
        self.precision = _precision_of(scenario, fleet.class_names, self.tariff)
        quantile = scenario.round.deadline_quantile
        self.deadline = (
            QuantileDeadline(quantile, allowed_us, cohort)
            if quantile
            else FixedDeadline(allowed_us)
        )
        self.needs = needs_of(self.selector) | needs_of(self.precision)
        self.observes = any(getattr(part, "observe", None) for part in self.state())
        view = InsideView if self.needs & {"device", "oracle"} else ServerView
        self.view = view(fleet, scenario, seed, self.tariff, cohort)
        if isinstance(self.precision, ByClass):
            self.view.least_bits = self.precision.widths

    def would_give(self, devices: Devices) -> Ints:
        """The widths that devices would get now. A user's policy is copied, so as not to change."""
        own = isinstance(self.precision, OwnPrecision)
        return (copy.deepcopy(self.precision) if own else self.precision).bits(devices, self.view)

    def observe(self, reports: Reports) -> None:
        for part in self.state():
            if observe := getattr(part, "observe", None):
                observe(reports)

    def state(self) -> tuple[Any, ...]:
        return self.selector, self.precision, self.deadline

    def restore(self, state: tuple[Any, ...]) -> None:
        self.selector, self.precision, self.deadline = state


def needs_of(part: object) -> frozenset[str]:
    return frozenset(getattr(part, "needs", ()))


def selector_of(scenario: Scenario) -> Selector:
    name, poll = scenario.round.selector, scenario.round.poll
    if is_plugin(name):
        return OwnSelector(name, scenario.module_path)
    if name == "random":
        return Random()
    selector: Selector = _POLLING[str(name)](poll) if poll else _POLLING[str(name)]()
    return selector


def precision_needs(scenario: Scenario) -> frozenset[str]:
    name = scenario.precision.policy
    own = is_plugin(name)
    return needs_of(OwnPrecision(name, scenario.module_path) if own else _ADAPTIVE.get(str(name)))


def _precision_of(scenario: Scenario, class_names: tuple[str, ...], tariff: Tariff) -> Precision:
    settings, bits = scenario.precision, scenario.precision.bits
    if is_plugin(settings.policy):
        return OwnPrecision(settings.policy, scenario.module_path)
    match settings.policy:
        case "deadline":
            return Deadline(settings.confidence)
        case "learned":
            return Learned(settings.confidence, tariff, scenario.fleet.overhead_s)
        case "client":
            return Client(settings.confidence)
        case "oracle":
            return Oracle()
    return ByClass(
        np.array([bits[name] if isinstance(bits, dict) else bits for name in class_names])
    )

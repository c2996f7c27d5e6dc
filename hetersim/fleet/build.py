"""From a scenario to a fleet: files are read once, and each seed then deals its own devices."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.files.memo import remembered
from hetersim.fleet import dealing, population
from hetersim.fleet.dealing import Deck
from hetersim.fleet.fleet import Fleet, Hardware
from hetersim.fleet.population import Population
from hetersim.fleet.traces import DAY_US, SECOND_US, TraceSet
from hetersim.fleet.workload import Workload
from hetersim.luck import Luck, Purpose
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.fleet import AvailabilityFile, LinkFile, TraceFile


@dataclass(frozen=True)
class Depot:
    """Everything about a fleet that does not depend on the seed."""

    scenario: Scenario
    workload: Workload
    sizes: Ints
    population: Population
    links: Deck
    speeds: Deck
    availability: Deck
    """Not used where it is generated from the seed."""

    @property
    def notes(self) -> tuple[str, ...]:
        parts = (self.population, self.links, self.speeds, self.availability)
        return tuple(note for part in parts for note in part.notes)

    def fleet(self, seed: int, traits: Floats | None = None) -> Fleet:
        """Deal classes and traces. `traits` sets the clients apart, for `fleet.skew`."""
        settings, workload, luck = self.scenario.fleet, self.workload, Luck(seed)
        classes, kinds = self.population.classes, self.population.kinds
        kind_of = self._kind_of(luck.of(Purpose.CLASS), traits)
        down, up = self.links.deal(luck.of(Purpose.LINK))
        [speed] = self.speeds.deal(luck.of(Purpose.SPEED))
        [online] = self._availability(seed).deal(luck.of(Purpose.AVAILABILITY), DAY_US)
        server, rounds, clients = self.scenario.server, self.scenario.round, len(self.sizes)
        cohort = min(math.ceil(rounds.wanted(clients) * rounds.over_selection), clients)
        hardware = Hardware(
            kinds=kinds,
            kind_of=kind_of,
            samples=workload.samples(self.sizes),
            channels=(down, speed, up, online),
            speedups=np.array([each.speedup for each in classes]),
            payload_bytes=workload.payload_bytes,
            narrows=workload.stages,
            shared=(math.isfinite(server.down_mbps), False, math.isfinite(server.up_mbps)),
            batch_size=workload.batch_size,
            epochs=workload.epochs,
            overhead_us=round(settings.overhead_s * SECOND_US),
            pauses=settings.on_offline == "pause",
            partial_work=self.scenario.training.partial_work,
            upload_share_mbps=server.up_mbps / cohort,
            task_key=self._task_luck(luck).key,
        )
        return Fleet(
            hardware,
            class_names=tuple(each.name for each in classes),
            class_of=kinds["device_class"].astype(np.int32)[kind_of],
            widths=tuple(each.widths for each in classes),
            sizes=self.sizes,
            names=self.population.names,
        )

    def _task_luck(self, luck: Luck) -> Luck:
        """A fleet fitted to a run's log has taken in that run's luck, and must not meet it again.

        Its unlucky tasks would count twice, which makes about 2 points more of them late.
        """
        devices = self.scenario.fleet.devices
        from_log = devices is not None and devices.format == "task-log"
        return luck.of(Purpose.TASK).of(-1) if from_log else luck.of(Purpose.TASK)

    def _kind_of(self, luck: Luck, traits: Floats | None) -> Array:
        counts = self.population.counts
        if counts is None:
            assert self.population.kind_of is not None
            return self.population.kind_of
        slowest_first = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        if traits is None:
            luck.generator().shuffle(slowest_first)
            return slowest_first
        from hetersim.fleet.skew import skewed_order

        kind_of = np.empty_like(slowest_first)
        kind_of[skewed_order(traits, self.scenario.fleet.skew, luck)] = slowest_first
        return kind_of

    def _availability(self, seed: int) -> Deck:
        if self.scenario.fleet.availability != "diurnal":
            return self.availability
        from hetersim.fleet.diurnal import diurnal

        return Deck(diurnal(self.scenario.fleet, seed).channels)


def read_depot(scenario: Scenario, workload: Workload, sizes: Ints, names: Array | None) -> Depot:
    """Read and check the scenario's fleet for clients with these sizes and names."""
    settings, clients = scenario.fleet, len(sizes)
    if settings.devices is None:
        devices = population.from_shares(scenario, workload, clients, names)
    else:
        from hetersim.fleet.readers.devices import read_devices

        table = read_devices(scenario, workload)
        devices = population.from_table(table, scenario, workload, sizes, names)

    def deck(file: TraceFile, reader: Callable[[Any], TraceSet]) -> Deck:
        traces = remembered(file.model_dump(exclude={"assign"}), lambda: reader(file), reader)
        return dealing.from_file(traces, file, clients, devices.names)

    links = dealing.steady(2)
    if isinstance(settings.links, LinkFile):
        from hetersim.fleet.readers.links import read_links

        links = deck(settings.links, read_links)
    elif not devices.has_rates:
        links = dealing.bundled_links(settings.links or "mobile")

    speeds = dealing.steady(1)
    if settings.compute:
        from hetersim.fleet.readers.compute import read_compute

        speeds = deck(settings.compute, read_compute)

    availability = dealing.steady(1)
    if isinstance(settings.availability, AvailabilityFile):
        from hetersim.fleet.readers.availability import read_availability

        availability = deck(settings.availability, read_availability)
    decks = dealing.on_one_clock((links, speeds, availability))
    return Depot(scenario, workload, sizes, devices, *decks)

"""A batch: every run of a study that is not finished yet."""

import itertools
import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

from hetersim.errors import InputError
from hetersim.experiment import job
from hetersim.experiment.cluster import connect, run_on_cluster
from hetersim.experiment.cores import core_budget
from hetersim.experiment.identity import InputHashes, manifest_of
from hetersim.experiment.inputs import prepare
from hetersim.experiment.job import Failure, Job, Progress
from hetersim.experiment.progress import progress, say
from hetersim.experiment.stores import FolderStore, Store
from hetersim.experiment.workers import Events, run_locally
from hetersim.results.manifest import Receipt
from hetersim.results.parts import FinishedRun, finished_runs
from hetersim.scenario.study import Case, Study
from hetersim.scenario.values import dotted, leaves


def prepare_study(study: Study, timing_only: bool) -> tuple[str, ...]:
    """Load and check every case's inputs, and return what users should be told, once each."""
    notes = dict.fromkeys(study.notes)
    for case in itertools.chain(*_by_inputs(study)):
        try:
            notes |= dict.fromkeys(prepare(case.scenario, timing_only).notes)
        except InputError as error:
            raise study.refusal(case, _with_key(case, str(error))) from error.__cause__
    return tuple(notes)


def _by_inputs(study: Study) -> list[list[Case]]:
    """Cases in groups that read the same inputs, so that no process loads any of them twice."""
    groups: dict[str, list[Case]] = {}
    for case in study.cases:
        paths = [value for key, value in leaves(case.settings["fleet"]) if key[-1] == "path"]
        groups.setdefault(repr((case.settings["data"], paths)), []).append(case)
    return list(groups.values())


def _with_key(case: Case, message: str) -> str:
    """A message about a file, led by the key that named the file."""
    for key, value in leaves(case.settings):
        if key[-1] == "path" and value and message.startswith(value) and dotted(key) not in message:
            return f"{dotted(key)}: {message}"
    return message


@dataclass
class Batch:
    """Making one loads and checks every input. Cases with equal settings share their runs."""

    study: Study
    timing_only: bool
    jobs: int | None
    cluster: str | None
    quiet: bool
    failures: dict[str, Failure] = field(default_factory=dict)
    """By the name of the run."""

    def __post_init__(self) -> None:
        self.cores = core_budget(self.jobs)
        for note in prepare_study(self.study, self.timing_only):
            self.say(f"Note: {note}")
        self._inputs = InputHashes()
        self.manifest = manifest_of(self.study, self.timing_only, self._inputs)
        self.runs: dict[str, tuple[Case, int]] = {}
        saved = dict(zip(map(id, self.study.cases), self.manifest.cases, strict=True))
        for group in _by_inputs(self.study):
            # Seed by seed, so that half a batch already compares the variants.
            for seed, case in itertools.product(self.study.seeds, group):
                self.runs.setdefault(saved[id(case)].run_name(seed), (case, seed))

    def say(self, text: str) -> None:
        if not self.quiet:
            say(text)

    def unfinished(self, store: Store) -> list[str]:
        return [name for name in self.runs if store.receipt(name) is None]

    @contextmanager
    def connected(self) -> Iterator[Any]:
        """The cluster's client, or None for this machine's cores."""
        if self.cluster is None:
            yield None
        else:
            with connect(self.cluster, len(self.runs), self.cores) as client:
                if not client.nthreads():
                    self.say(f"{self.cluster} has no workers yet. Waiting for them.")
                yield client

    def complete(self, store: Store, names: list[str], client: Any) -> list[FinishedRun]:
        """Do the named runs, and return all the study's runs that the store then holds."""
        shares: dict[str, float] = {}
        ended = len(self.runs) - len(names)
        with (
            progress(self.study.name, len(self.runs), self.quiet or not names) as show,
            closing(self._events(store, names, client)) as events,
        ):
            for name, event in events:
                store.keep(name, event)
                if isinstance(event, Progress):
                    shares[name] = event.share
                elif isinstance(event, Receipt | Failure):
                    shares.pop(name, None)
                    ended += 1
                if isinstance(event, Failure):
                    self.failures[name] = event
                show(ended + sum(shares.values()), ended)
        return finished_runs(self.manifest, store.receipt, store.part)

    def _events(self, store: Store, names: list[str], client: Any) -> Events:
        on_disk = isinstance(store, FolderStore)
        checkpoint_s = job.CHECKPOINT_S if on_disk or client else math.inf
        hashes: dict[int, dict[str, str]] = {}
        jobs = []
        for name in names:
            case, seed = self.runs[name]
            if id(case) not in hashes:
                hashes[id(case)] = self._inputs.by_path(case.scenario)
            known = self.manifest.code, hashes[id(case)]
            jobs.append(
                Job(name, case.scenario, seed, self.timing_only, *known, on_disk, checkpoint_s)
            )
        if client:
            return run_on_cluster(client, jobs, store.checkpoint)
        return run_locally(jobs, self.cores, store.checkpoint)

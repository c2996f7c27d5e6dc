"""One run: the protocol keeps the time, the trainer learns, and the recorder writes."""

import copy
import math
import time
from typing import Any

import numpy as np
import simpy

from hetersim.arrays import Array, Ints
from hetersim.experiment.assumptions import assumptions
from hetersim.experiment.evaluator import Evaluator
from hetersim.experiment.inputs import prepare
from hetersim.experiment.recorder import Recorder
from hetersim.fleet.traces import SECOND_US
from hetersim.learning.jobs import Jobs
from hetersim.learning.layout import FLOAT_BITS
from hetersim.learning.learner import DivergedError, Setting
from hetersim.learning.models import build_learner
from hetersim.learning.trainer import Trainer
from hetersim.policies.choose import Policies
from hetersim.policies.view import Devices, ServerView
from hetersim.protocol.buffered import Buffered
from hetersim.protocol.records import AGGREGATED, COMMITTED, Round
from hetersim.protocol.rules import microseconds
from hetersim.protocol.server import Process, Server
from hetersim.protocol.synchronous import Synchronous
from hetersim.protocol.tasks import Tasks
from hetersim.results.run import Digest, Sink
from hetersim.scenario.schema import Scenario

_END_OF_TIME_US = 2**61


class Simulation:
    def __init__(
        self, scenario: Scenario, seed: int, sink: Sink, timing_only: bool = False, threads: int = 1
    ) -> None:
        self.round = 0
        """The rounds that have ended."""
        self.done = False
        self.resumable = scenario.round.mode == "sync"
        self._scenario = scenario
        self._inputs = inputs = prepare(scenario, timing_only)
        self._fleet = fleet = inputs.depot.fleet(seed, inputs.traits)
        self._recorder = Recorder(sink, fleet)
        self._diverged_round: int | None = None
        self._stop_us = min(microseconds(scenario.stop.time_s or math.inf), _END_OF_TIME_US)

        env, rules = simpy.Environment(), inputs.rules
        slots = rules.invited if self.resumable else rules.concurrency
        tasks = Tasks(env, fleet.hardware, slots, scenario.server)
        policies = Policies(scenario, fleet.class_names)
        self._server = Server(env, rules, fleet, tasks, policies, ServerView(fleet, seed))
        self._mode = Synchronous(self._server) if self.resumable else Buffered(self._server)

        self._trainer: Trainer | None = None
        self._evaluator: Evaluator | None = None
        if not inputs.timing_only:
            setting = Setting(
                scenario,
                inputs.data,
                inputs.blueprint,
                seed,
                fleet.class_names,
                fleet.class_of,
                threads,
            )
            self._trainer = Trainer(build_learner(setting), scenario)
            self._evaluator = Evaluator(
                scenario, seed, fleet, self._trainer, self._recorder, self._own_bits
            )

    def advance(self, wall_s: float = math.inf) -> None:
        """Run to the end, or to the end of the first round that outlasts `wall_s` real seconds."""
        env = self._server.env
        env.run(env.process(self._rounds(time.perf_counter() + wall_s)))

    def _rounds(self, pause_at: float) -> Process[None]:
        while not self.done:
            ended = yield from self._mode.round(self.round + 1)
            self.round += 1
            self._recorder.round(ended)
            try:
                self._learn(ended)
                self._conclude()
            except DivergedError:
                self._diverged_round = self.round
                self._end()
            if time.perf_counter() >= pause_at:
                return

    def _learn(self, ended: Round) -> None:
        if self._trainer is None:
            return
        if ended.outcome == COMMITTED:
            counted = ended.tasks[ended.tasks["outcome"] == AGGREGATED]
            in_flight = self._mode.versions_in_flight()
            self._trainer.commit(self._jobs(counted), counted["version"], in_flight)
        self._trainer.learner.observe(ended.number, self._trainer.params)

    def _conclude(self) -> None:
        """Evaluate if it is due, and end the run if it is over."""
        server, stop, evaluator = self._server, self._scenario.stop, self._evaluator
        due = evaluator is not None and self.round % evaluator.every == 0
        if (
            self.round == self._scenario.rounds
            or server.commits == stop.commits
            or server.now_us >= self._stop_us
            or (
                evaluator
                and due
                and stop.accuracy is not None
                and evaluator.accuracy() >= stop.accuracy
            )
        ):
            self._end()
        if evaluator and (due or self.done):
            evaluator.record(self.round, server.now_us / SECOND_US, last=self.done)

    def _end(self) -> None:
        if not self.done:
            self.done = True
            self._recorder.tasks(self._mode.close())

    def _jobs(self, records: Array) -> Jobs:
        bits = np.where(self._fleet.hardware.narrows, records["bits"][:, None], FLOAT_BITS)
        columns = (records[name].copy() for name in ("device", "key", "samples", "steps"))
        return Jobs(*columns, bits=bits)  # type: ignore[misc]

    def _own_bits(self, devices: Ints) -> Ints:
        """The widths that the policy would give now. It is copied, so that asking changes nothing."""
        policies = copy.deepcopy(self._server.policies)
        return policies.bits(Devices(devices, self._fleet), self._server.view)

    def finish(self) -> Digest:
        """Write the last rows of a run that is done, and sum it up."""
        self._recorder.flush()
        inputs, sensing = self._inputs, self._scenario.sensing
        metrics = {"time_s": self._server.now_us / SECOND_US} | self._recorder.tally.metrics(
            eligible=int(np.count_nonzero(inputs.data.sizes)),
            reference_j=inputs.blueprint.conversions
            * sensing.adc_step_j
            * 2**sensing.reference_bits,
        )
        if self._trainer and self._evaluator and self._diverged_round is None:
            metrics = self._evaluator.metrics | self._trainer.learner.summary() | metrics
        defined = {name: float(value) for name, value in metrics.items() if math.isfinite(value)}
        return Digest(
            defined, inputs.notes, assumptions(self._scenario, inputs), self._diverged_round
        )

    def state(self) -> dict[str, Any]:
        """All that a run needs to carry on from here. Every row so far goes to the sink first."""
        self._recorder.flush()
        server = self._server
        return {
            "round": self.round,
            "now_us": server.now_us,
            "commits": server.commits,
            "policies": server.policies,
            "tally": self._recorder.tally,
            "trainer": self._trainer and self._trainer.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        server = self._server
        self.round, server.commits = state["round"], state["commits"]
        server.policies, self._recorder.tally = state["policies"], state["tally"]
        server.env.run(server.env.timeout(state["now_us"]))
        if self._trainer:
            self._trainer.restore(state["trainer"])

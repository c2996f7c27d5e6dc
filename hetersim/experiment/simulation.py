"""One run: the protocol keeps the time, the trainer learns, and the recorder writes."""

import math
import time
from typing import Any

import numpy as np
import simpy

from hetersim.arrays import Ints
from hetersim.experiment.assumptions import assumptions
from hetersim.experiment.evaluator import Evaluator
from hetersim.experiment.inputs import prepare
from hetersim.experiment.learning import Learning
from hetersim.experiment.recorder import Recorder
from hetersim.fleet.traces import SECOND_US
from hetersim.learning.learner import DivergedError
from hetersim.policies.choose import Policies
from hetersim.policies.view import Devices
from hetersim.protocol.buffered import Buffered
from hetersim.protocol.records import RECORD, Round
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
        self.latest_tasks = np.zeros(0, RECORD)
        """Those of the last round that ended."""
        self._buffered = scenario.round.mode == "buffered"
        self.resumable = not self._buffered
        self._scenario = scenario
        self._inputs = inputs = prepare(scenario, timing_only)
        self._fleet = fleet = inputs.depot.fleet(seed, inputs.traits)
        self._recorder = Recorder(sink, fleet)
        self._diverged_round: int | None = None
        self._stop_us = min(microseconds(scenario.stop.time_s or math.inf), _END_OF_TIME_US)

        env, rules = simpy.Environment(), inputs.rules
        slots = rules.concurrency if self._buffered else rules.invited
        tasks = Tasks(env, fleet.hardware, slots, scenario.server)
        self._policies = policies = Policies(scenario, fleet, seed, slots, rules.allowed_us)
        self._server = Server(env, rules, fleet, tasks, policies)
        self._mode = Buffered(self._server) if self._buffered else Synchronous(self._server)

        self.learning: Learning | None = None
        self._evaluator: Evaluator | None = None
        if not inputs.timing_only:
            self.learning = Learning(scenario, inputs, seed, fleet, policies, threads)
            self._evaluator = Evaluator(
                scenario, seed, fleet, self.learning.trainer, self._recorder, self._own_bits
            )

    @property
    def share(self) -> float:
        """How far the run has got towards the nearest of its known ends."""
        commits = self._server.commits / (self._scenario.stop.commits or math.inf)
        timed = self._server.now_us / self._stop_us
        return min(max(self.round / self._scenario.rounds, commits, timed), 1.0)

    def advance(self, wall_s: float = math.inf) -> None:
        """Run to the end, or to the end of the first round that outlasts `wall_s` real seconds."""
        env = self._server.env
        env.run(env.process(self._rounds(time.perf_counter() + wall_s)))

    def _rounds(self, pause_at: float) -> Process[None]:
        while not self.done:
            ended = yield from self._mode.round(self.round + 1)
            self.round, self.latest_tasks = ended.number, ended.tasks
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
        """The model learns from the round, and then the policies do."""
        losses = None
        if self.learning:
            losses = self.learning.learn(ended, self._mode.versions_in_flight())
        if self._policies.observes:
            self._policies.observe(self._server.reports(ended, losses, sees_drops=self._buffered))

    def _conclude(self) -> None:
        """Evaluate if it is due, and end the run if it is over."""
        evaluator, target = self._evaluator, self._scenario.stop.accuracy
        if self._is_spent():
            self._end()
        if evaluator and (self.done or self.round % evaluator.every == 0):
            if not self.done and target is not None and evaluator.accuracy() >= target:
                self._end()
            evaluator.record(self.round, self._server.now_us / SECOND_US, last=self.done)

    def _is_spent(self) -> bool:
        return (
            self.round == self._scenario.rounds
            or self._server.commits == self._scenario.stop.commits
            or self._server.now_us >= self._stop_us
        )

    def _end(self) -> None:
        if not self.done:
            self.done = True
            self._recorder.tasks(self._mode.close())

    def _own_bits(self, devices: Ints) -> Ints:
        return self._policies.would_give(Devices(devices, self._fleet))

    def finish(self) -> Digest:
        """Write the last rows of a run that is done, and sum it up."""
        self._recorder.flush()
        inputs, sensing = self._inputs, self._scenario.sensing
        conversion_j = sensing.adc_step_j * 2**sensing.reference_bits
        metrics = {"time_s": self._server.now_us / SECOND_US} | self._recorder.tally.metrics(
            eligible=int(np.count_nonzero(inputs.data.sizes)),
            reference_j=inputs.blueprint.conversions * conversion_j,
        )
        if self.learning and self._evaluator and self._diverged_round is None:
            metrics = self._evaluator.metrics | self.learning.trainer.learner.summary() | metrics
        defined = {name: float(value) for name, value in metrics.items() if math.isfinite(value)}
        return Digest(
            defined, inputs.notes, assumptions(self._scenario, inputs), self._diverged_round
        )

    def state(self) -> dict[str, Any]:
        """All that a run needs to carry on from here. Every row so far goes to the sink first."""
        self._recorder.flush()
        return {
            "round": self.round,
            "now_us": self._server.now_us,
            "commits": self._server.commits,
            "policies": self._policies.state(),
            "tally": self._recorder.tally,
            "trainer": self.learning and self.learning.trainer.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        server = self._server
        self.round, server.commits = state["round"], state["commits"]
        self._policies.restore(state["policies"])
        self._recorder.tally = state["tally"]
        server.env.run(server.env.timeout(state["now_us"]))
        if self.learning:
            self.learning.trainer.restore(state["trainer"])

"""The learning side of a run: a round's records become jobs for the trainer."""

import numpy as np

from hetersim.arrays import Array, Floats
from hetersim.experiment.inputs import Inputs
from hetersim.fleet.fleet import Fleet
from hetersim.learning.jobs import Jobs
from hetersim.learning.learner import Setting
from hetersim.learning.models import build_learner
from hetersim.learning.trainer import Trainer
from hetersim.policies.choose import Policies
from hetersim.protocol.records import COMMITTED, Round
from hetersim.protocol.server import on_time
from hetersim.scenario.schema import Scenario


class Learning:
    def __init__(
        self,
        scenario: Scenario,
        inputs: Inputs,
        seed: int,
        fleet: Fleet,
        policies: Policies,
        threads: int,
    ) -> None:
        setting = Setting(
            scenario,
            inputs.data,
            inputs.blueprint,
            seed,
            fleet.class_names,
            fleet.class_of,
            threads,
        )
        self.trainer = Trainer(build_learner(setting), scenario)
        self._stage_bits = policies.tariff.stage_bits
        self._policies_read_losses = "losses" in policies.needs
        self.reads_losses = "losses" in policies.needs | self.trainer.rule.needs

    def learn(self, ended: Round, in_flight: set[int]) -> Floats | None:
        """Step the model if the round committed. Gives the arrivals' losses, if policies ask."""
        trainer, committed, losses = self.trainer, ended.outcome == COMMITTED, None
        if committed or self._policies_read_losses:
            arrived = ended.tasks[on_time(ended.tasks)]
            jobs, versions = self.jobs(arrived), arrived["version"]
            if self.reads_losses:
                losses = trainer.losses(jobs, versions)
            if committed:
                trainer.commit(jobs, versions, in_flight, losses)
        trainer.learner.observe(ended.number, trainer.params)
        return np.array(losses) if self._policies_read_losses else None

    def jobs(self, records: Array) -> Jobs:
        return Jobs(
            devices=records["device"].copy(),
            keys=records["key"].copy(),
            samples=records["samples"].copy(),
            steps=records["steps"].copy(),
            bits=self._stage_bits[records["device_class"], records["bits"]],
        )

"""Every key of a scenario, with its type, limits and default."""

from typing import Annotated

from pydantic import Field

from hetersim.scenario.schema.base import MAX_ROUNDS, Section, key
from hetersim.scenario.schema.data import Data
from hetersim.scenario.schema.fleet import Fleet, Server
from hetersim.scenario.schema.learning import Evaluation, Model, Sensing, Training
from hetersim.scenario.schema.rounds import Aggregation, Precision, Round, Stop


class Scenario(Section):
    """The settings of one variant. With a seed, they fix a run. Paths are absolute."""

    rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] = key(100, "Attempts, committed or not.")
    module_path: str | None = key(
        None, 'The folder searched first for `"my_module:name"`. Default: the scenario\'s own.'
    )
    data: Data
    model: Model
    training: Training = Field(default_factory=Training)
    sensing: Sensing = Field(default_factory=Sensing)
    fleet: Fleet = Field(default_factory=Fleet)
    server: Server = Field(default_factory=Server)
    round: Round = Field(default_factory=Round)
    precision: Precision = Field(default_factory=Precision)
    aggregation: Aggregation = Field(default_factory=Aggregation)
    evaluation: Evaluation = Field(default_factory=Evaluation)
    stop: Stop = Field(default_factory=Stop)

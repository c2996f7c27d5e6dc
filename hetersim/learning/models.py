"""From `model.kind` to a blueprint and a learner. Each family is imported only when it is used."""

from hetersim.data.dataset import Dataset
from hetersim.learning.layout import Layout, Role, Tensor
from hetersim.learning.learner import Blueprint, Learner, Setting
from hetersim.scenario.schema import Scenario


def describe(scenario: Scenario, data: Dataset, timing_only: bool) -> Blueprint:
    """The model's blueprint. Raises `InputError` if it cannot work with this data."""
    match scenario.model.kind:
        case "sized":
            shape = (scenario.model.parameters or 0,)
            return Blueprint(Layout((Tensor("weight", shape, Role.WEIGHT),)))
        case "logistic":
            from hetersim.learning.logistic import describe as family
        case "lms":
            from hetersim.learning.lms.learner import describe as family
        case _:
            from hetersim.learning.neural.blueprints import describe as family
    return family(scenario, data, timing_only)


def build_learner(setting: Setting) -> Learner:
    match setting.scenario.model.kind:
        case "logistic":
            from hetersim.learning.logistic import LogisticLearner

            return LogisticLearner(setting)
        case "lms":
            from hetersim.learning.lms.learner import LmsLearner

            return LmsLearner(setting)
        case _:
            from hetersim.learning.neural.learner import NeuralLearner

            return NeuralLearner(setting)

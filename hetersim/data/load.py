"""From a scenario's `data` section to a data set."""

import numpy as np

from hetersim.data.dataset import Dataset
from hetersim.data.sizes import drawn_sizes
from hetersim.data.synthetic import synthetic
from hetersim.errors import InputError
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.data import Counts, Gaussian, Leaf, Synthetic


def load_data(scenario: Scenario, timing_only: bool) -> Dataset:
    """The scenario's data. Its `sizes` and `names` do not depend on `timing_only`."""
    match data := scenario.data:
        case Counts():
            if not timing_only:
                raise InputError(
                    'data.kind: "counts" holds sizes but no examples, so nothing can be trained. '
                    "Run with --timing-only, or choose another kind."
                )
            return Dataset(drawn_sizes(data.samples, data.clients or 100, data.seed))
        case Gaussian():
            return Dataset(np.ones(data.clients, np.int64), shape=(data.features,))
        case Synthetic():
            return synthetic(data, timing_only)
        case Leaf(path=None) if timing_only and data.samples and data.clients:
            return Dataset(drawn_sizes(data.samples, data.clients, data.seed))
    raise InputError(f"data.kind: {data.kind!r} cannot be read.")

"""From a scenario's `data` section to a data set."""

from functools import partial

import numpy as np

from hetersim.data.cache import cached
from hetersim.data.dataset import Dataset
from hetersim.data.identity import find_source
from hetersim.data.needs import needs_of
from hetersim.data.sizes import drawn_sizes
from hetersim.data.synthetic import synthetic
from hetersim.errors import InputError
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.data import Counts, Gaussian, Leaf, Synthetic

_STEPS = {
    "femnist": "run `./preprocess.sh -s niid --sf 1.0 -k 0 -t sample`",
    "shakespeare": "run `./preprocess.sh -s niid --sf 1.0 -k 0 -t sample --tf 0.8`",
    "celeba": "put the CelebA files that README.md lists in data/raw and run "
    "`./preprocess.sh -s niid --sf 1.0 -k 5 -t sample`",
    "reddit": "unpack the subsampled data that README.md links to in data/",
}


def load_data(scenario: Scenario, timing_only: bool) -> Dataset:
    """The scenario's data. Its `sizes` and `names` do not depend on `timing_only`."""
    needs = needs_of(scenario)
    match data := scenario.data:
        case Counts() if timing_only:
            return Dataset(drawn_sizes(data.samples, data.clients or 100, data.seed))
        case Counts():
            raise InputError(
                'data.kind: "counts" holds sizes but no examples, so nothing can be trained. '
                "Run with --timing-only, or choose another kind."
            )
        case Gaussian():
            return Dataset(np.ones(data.clients, np.int64), shape=(data.features,))
        case Synthetic():
            return synthetic(data, timing_only)
        case Leaf(path=None) if timing_only and data.samples and data.clients:
            return Dataset(drawn_sizes(data.samples, data.clients, data.seed))
        case Leaf(path=None):
            raise InputError(_how_to_get(data, needs.benchmark))
    source = find_source(scenario)
    assert source is not None
    settings = (source.identity, data.model_dump(exclude={"path"}), needs, timing_only)
    return cached(Dataset, settings, partial(source.build, timing_only))


def _how_to_get(data: Leaf, benchmark: str | None) -> str:
    ways = ["Name a folder in LEAF's format:  --set data.path=FOLDER"]
    if benchmark:
        ways = [
            f"Clone https://github.com/TalwalkarLab/leaf. In leaf/data/{benchmark}, "
            f"{_STEPS[benchmark]}. Then add  --set data.path=leaf/data/{benchmark}/data"
        ]
    if benchmark and benchmark != "reddit":
        ways += [f"Fetch flwrlabs/{benchmark} from the Hugging Face hub: add  --set data.kind=hub"]
    sizes = "" if data.samples and data.clients else ", and set data.clients and data.samples"
    ways += [f"Simulate time, bytes and energy with no data: add  --timing-only{sizes}"]
    return "\n  - ".join(["data.path: there is no data to train on. Do one of these:", *ways])

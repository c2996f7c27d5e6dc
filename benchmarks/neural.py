"""Neural rounds on two cores, beside a hand-written PyTorch loop on two processes.

    python benchmarks/neural.py [femnist celeba shakespeare general reddit evaluation memory]

Both sides train the peer's own module, from the same weights, on the same clients and batches, so
hetersim meets it as it would a user's, and the final losses must agree. Times are seconds a round,
leaving out the first. The paper's models take three turns in float32, and medians count. If
PFL_PYTHON names an interpreter that has Apple's pfl, that runs too, and the faster peer counts.
"""

import json
import math
import os
import runpy
import statistics
import sys
import time
from functools import partial

from harness import medians, process, shared, show

PEERS = shared("baselines/peers")
ROUNDS = {"femnist": 3, "celeba": 5, "shakespeare": 3, "logreg": 40}
TARGETS = {"femnist": 2.5, "celeba": 1.6, "shakespeare": 1.3}
# Models that no tuned layer serves, by the workload whose data they read.
GENERAL = {"strided": "femnist", "gru": "shakespeare", "mlp": "logreg"}


def general_model(name):
    from torch import nn

    class Gru(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.out = nn.Embedding(80, 8), nn.Linear(128, 80)
            self.gru = nn.GRU(8, 128, batch_first=True)

        def forward(self, x):
            return self.out(self.gru(self.embed(x))[0][:, -1])

    def block(inputs, outputs):
        return nn.Conv2d(inputs, outputs, 5, 2, 2), nn.GroupNorm(4, outputs), nn.GELU()

    if name == "strided":
        return nn.Sequential(
            *block(1, 48), *block(48, 96), nn.Flatten(), nn.Linear(4704, 12), nn.Linear(12, 62)
        )
    return (
        Gru() if name == "gru" else nn.Sequential(nn.Linear(60, 100), nn.Tanh(), nn.Linear(100, 5))
    )


def peers(model):
    """The peers' modules, with `model` in the place of its workload's own."""
    sys.path.insert(0, str(PEERS))
    del sys.modules["harness"]  # the peers have one too
    import torch_common
    import workloads

    workload = GENERAL.get(model, model)
    if model in GENERAL:
        torch_common.MODELS[workload] = lambda: general_model(model)
    return workload, workloads, torch_common


def plain(model):
    workload, *_ = peers(model)
    sys.argv = ["plain.py", workload, "--rounds", str(ROUNDS[workload])]
    runpy.run_path(str(PEERS / "plain.py"), run_name="__main__")


def learner_of(kind, data, rate):
    import numpy as np

    from hetersim.learning.learner import Setting
    from hetersim.learning.neural.blueprints import describe
    from hetersim.learning.neural.learner import NeuralLearner
    from hetersim.scenario.schema import Scenario

    training = {"learning_rate": rate, "device": "cpu"}
    sections = {"data": {"kind": "counts"}, "model": {"kind": kind}, "training": training}
    scenario, classes = Scenario.model_validate(sections), np.zeros(data.clients, np.int8)
    blueprint = describe(scenario, data, timing_only=False)
    return NeuralLearner(Setting(scenario, data, blueprint, 0, ("M",), classes, threads=2))


def dataset_of(clients, classes, **facts):
    """Each client's rows are stored so that the task keyed by its number reads them as given."""
    import numpy as np

    from hetersim.data.dataset import Dataset, Split, offsets_of
    from hetersim.learning.jobs import first_epoch

    sizes = np.array([len(y) for _, y in clients])
    orders = [np.argsort(first_epoch(key, 0, size, size)) for key, size in enumerate(sizes)]
    x, y = (
        np.concatenate([client[part][order] for client, order in zip(clients, orders, strict=True)])
        for part in (0, 1)
    )
    return Dataset(sizes, {"train": Split(x, y, offsets_of(sizes))}, x.shape[1:], classes, **facts)


def timed_rounds(learner, cohorts, bits):
    import numpy as np

    from hetersim.learning.jobs import Jobs

    params, laps = learner.init(), []
    for cohort in map(np.array, cohorts):
        start, sizes = time.perf_counter(), learner.setting.data.sizes[cohort]
        jobs = Jobs(cohort, cohort, sizes, -(-sizes // 10), np.full((len(cohort), 3), int(bits)))
        params = params + learner.train(params, jobs, sizes / sizes.sum()).change
        laps.append(time.perf_counter() - start)
    return params, statistics.mean(laps[1:])


def ours(model, bits=32):
    import torch

    workload, workloads, torch_common = peers(model)
    module, clients = torch_common.make_model(workload), workloads.data(workload)[0]
    classes = 1 + max(int(y.max()) for _, y in clients)
    data = dataset_of(clients, classes, vocabulary=80 if workload == "shakespeare" else None)
    learner = learner_of(lambda: module, data, workloads.SPECS[workload].lr)
    params, seconds = timed_rounds(learner, workloads.cohorts(workload, ROUNDS[workload]), bits)
    torch.nn.utils.vector_to_parameters(torch.from_numpy(params), module.parameters())
    loss = torch_common.held_out_loss(module, workload)
    print(json.dumps({"steady_s_per_round": seconds, "final_loss": loss}))


def built_in(kind, clients, samples):
    """One of the paper's models on random data of its shape."""
    import numpy as np

    rng = np.random.default_rng(0)
    x_shape, y_shape, values, classes, stored = {
        "femnist-cnn": ((28, 28, 1), (), 256, 62, np.uint8),
        "celeba-cnn": ((84, 84, 3), (), 256, 2, np.uint8),
        "shakespeare-lstm": ((80,), (), 80, 80, np.int8),
        "reddit-lstm": ((10,), (10,), 10_000, 10_000, np.int32),
    }[kind]
    x = rng.integers(values, size=(clients, samples, *x_shape), dtype=stored)
    y = rng.integers(classes, size=(clients, samples, *y_shape))
    facts = {"images": True} if stored is np.uint8 else {"vocabulary": values}
    return learner_of(kind, dataset_of(list(zip(x, y, strict=True)), classes, **facts), 0.01)


def reddit():
    learner = built_in("reddit-lstm", 10, 50)
    for bits in (32, 8):
        seconds = timed_rounds(learner, [range(10)] * 3, bits)[1]
        show(f"reddit, 10 clients of 50 rows, {bits} bits", seconds, "s")


def evaluation():
    import numpy as np

    for kind in ("femnist-cnn", "celeba-cnn", "shakespeare-lstm", "reddit-lstm"):
        learner, clients = built_in(kind, 40, 20), np.arange(40)
        params = learner.init()
        for bits in (32, 8):
            for some in (clients[:8], clients):
                start = time.perf_counter()
                learner.evaluate(params, "train", some, np.full(len(some), bits))
            show(f"evaluating {kind} at {bits} bits", 800 / (time.perf_counter() - start), "rows/s")


def memory(clients):
    timed_rounds(built_in("femnist-cnn", 100, 20), [range(int(clients))] * 2, 8)


def child(*arguments):
    return process(sys.executable, __file__, "--child", *arguments, PYTHONDONTWRITEBYTECODE="1")


def pfl(model):
    command = os.environ["PFL_PYTHON"], "-B", PEERS / "pfl_driver.py", model
    return process(*command, "--rounds", ROUNDS[model])


def compare(model):
    sides = {"plain.py": lambda: child("plain", model), "hetersim": lambda: child("ours", model)}
    if model in TARGETS and "PFL_PYTHON" in os.environ:
        sides["pfl"] = lambda: pfl(model)
    losses = {}

    def turn(name):
        line = json.loads(sides[name]().output.splitlines()[-1])
        losses[name] = line["final_loss"]
        return line["steady_s_per_round"]

    turns = (partial(turn, name) for name in sides)
    times = dict(zip(sides, medians(*turns, repeats=3 if model in TARGETS else 1), strict=True))
    for name, seconds in times.items():
        show(f"{model}: {name}, final loss {losses[name]:.4f}", seconds, "s")
    show("  difference in loss", abs(losses["hetersim"] / losses["plain.py"] - 1), at_most=0.01)
    peer = min(times.get(name, math.inf) for name in ("plain.py", "pfl"))
    show("  against the fastest peer", peer / times["hetersim"], "×", TARGETS.get(model, 1))
    if model in TARGETS:
        narrow = json.loads(child("ours", model, 8).output)["steady_s_per_round"]
        show("  at 8 bits", narrow, "s")
        show("    against its float", peer / narrow, "×", 1 if model == "femnist" else None)


def main(topics):
    for topic in topics or [*TARGETS, "general", "reddit", "evaluation", "memory"]:
        if topic == "memory":
            for clients in (10, 100):
                peak = child("memory", clients).peak_mb
                show(f"peak memory, {clients} femnist clients a round", peak, "MB", at_most=3000)
        elif topic in ("reddit", "evaluation"):
            print(child(topic).output, end="")
        else:
            for model in GENERAL if topic == "general" else [topic]:
                compare(model)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        globals()[sys.argv[2]](*sys.argv[3:])
    else:
        main(sys.argv[1:])

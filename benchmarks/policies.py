"""How well precision policies choose, what policies add to a round, and `plan` beside a run.

    python benchmarks/policies.py

Selectors change who trains, and some need a forward pass. That is work which the algorithm itself
demands, so the target applies to the round with the learner's time put back to the baseline's.
"""

import statistics
import time

from harness import HETERSIM, medians, process, shared, show

import hetersim
from hetersim.experiment.pilot import RoundsSink
from hetersim.experiment.simulation import Simulation
from hetersim.scenario.load import load_study

FLEETS = {10_000: 60, 1_000_000: 4}
"""Devices, and the features of a sample. A million clients' data must fit in memory."""
SETTINGS = {
    **{name: {"precision.policy": name} for name in ("deadline", "learned", "client", "oracle")},
    **{name: {"round.selector": name} for name in ("oort", "power-of-choice", "fedcs")},
    **{name: {"aggregation.rule": name} for name in ("fedadam", "fedyogi", "q-fedavg")},
    "secure": {"aggregation.secure": True},
    "quantile deadline": {"round.deadline_quantile": 0.9},
}
ROUNDS, REPEATS = 1000, 3
BY_CLASS = {"policy": "by-class", "bits": {"LE": 8, "M": 16, "HE": 32}}
SAMPLES = {"reddit": 30, "shakespeare": 50, "femnist": 200, "celeba": 30, "synthetic": 100}


def round_times(clients, overrides):
    """The seconds of a round, and the learner's part of them."""
    base = {
        "variants": {},
        "rounds": ROUNDS,
        "data.clients": clients,
        "data.features": FLEETS[clients],
        "precision": BY_CLASS,
        "evaluation": {"every": ROUNDS, "max_clients": 1},
    }
    [case] = load_study("aqfl-synthetic", base | overrides).cases
    simulation = Simulation(case.scenario, 0, RoundsSink())
    learner, learning_s = simulation.learning.trainer.learner, []
    for name in ("train", "losses"):
        setattr(learner, name, timed(getattr(learner, name), learning_s))
    start = time.perf_counter()
    simulation.advance()
    return (time.perf_counter() - start) / ROUNDS, sum(learning_s) / ROUNDS


def timed(function, seconds):
    def wrapper(*arguments):
        start = time.perf_counter()
        result = function(*arguments)
        seconds.append(time.perf_counter() - start)
        return result

    return wrapper


def compare(clients):
    round_times(clients, {})
    show(f"random with by-class, {clients:,} devices", 1e6 * round_times(clients, {})[0], "µs")
    for name, overrides in SETTINGS.items():
        whole, own = [], []
        for _ in range(REPEATS):
            base_s, base_learning_s = round_times(clients, {})
            round_s, learning_s = round_times(clients, overrides)
            whole.append(round_s / base_s)
            own.append((round_s - learning_s + base_learning_s) / base_s)
        label = f"  {name} ({statistics.median(whole):.2f}× with its own training)"
        show(label, statistics.median(own), "×", at_most=2)


def precision_table():
    """Tasks on time and mean bits, as the rows of a Markdown table."""
    names = ("deadline", "learned", "client", "oracle")
    variants = {"by-class": {"precision": BY_CLASS}} | {name: SETTINGS[name] for name in names}
    links = {"path": shared("data/links/flash/speed_distri.json"), "format": "flash"}
    print("| Model | Samples | Deadline |", *(f"`{name}` |" for name in variants))
    print("|---" * (3 + len(variants)) + "|")
    for model, samples in SAMPLES.items():
        data = {"kind": "counts", "clients": 1000, "samples": samples}
        settings = {"variants": variants, "rounds": 300, "seeds": [0], "fleet.links": links}
        overrides = settings | {"data": data}
        results = hetersim.run(f"aqfl-{model}", overrides, timing_only=True, quiet=True)
        tasks = results.tasks.query("variant != 'learned' or round > 200")
        tasks = tasks.assign(on_time=tasks.outcome.isin(["aggregated", "discarded"]))
        means = tasks.groupby("variant", observed=True)[["on_time", "bits"]].mean()
        cells = [f"{means.on_time[name]:.1%}, {means.bits[name]:.1f} |" for name in variants]
        print(f"| {model} | {samples} | {results.rounds.deadline_s[0]:g} s |", *cells)


def plan_beside_run():
    plan_s, run_s = medians(
        lambda: process(HETERSIM, "plan", "aqfl-femnist").seconds,
        lambda: process(HETERSIM, "run", "aqfl-synthetic").seconds,
    )
    show("hetersim run aqfl-synthetic", run_s, "s")
    show("hetersim plan aqfl-femnist", plan_s, "s", at_most=round(run_s, 2))


if __name__ == "__main__":
    plan_beside_run()
    for size in FLEETS:
        compare(size)
    precision_table()

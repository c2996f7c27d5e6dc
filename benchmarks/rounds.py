"""The simulator's core beside the baselines: `python benchmarks/rounds.py`.

Rates are of whole runs on one job, written to disk, with compiled kernels and loaded data.
"""

import sys
import tempfile

from harness import HETERSIM, baseline, medians, process, seconds, shared, show

import hetersim

SYNTHETIC = {
    "data": {"kind": "synthetic", "clients": 9367},
    "model": {"kind": "logistic"},
    "training": {"learning_rate": 0.005, "max_samples": 340},
    "evaluation": {"every": 10**6, "max_clients": 10},
}


def run_seconds(document, **options):
    with tempfile.TemporaryDirectory() as out:
        options |= {"jobs": 1, "quiet": True, "report": False, "out": out}
        return seconds(lambda: hetersim.run(document, **options))


def round_seconds(document, rounds, **options):
    """The time of one round, after a short run has loaded everything."""
    run_seconds(document | {"rounds": 2}, **options)
    return run_seconds(document | {"rounds": rounds}, **options) / rounds


def bare_simpy():
    return baseline("simpy_rounds.py", "--rounds", 2000)["tasks_per_s"]


def peer_samples_a_task():
    sys.dont_write_bytecode = True
    sys.path.append(str(shared("baselines/peers")))
    import workloads

    clients = workloads.data("logreg")[0]
    return sum(len(labels) for _, labels in clients) / len(clients)


def logistic():
    document = SYNTHETIC | {"round": {"select": 50}}
    buffered = SYNTHETIC | {"round": {"mode": "buffered", "concurrency": 50, "buffer": 10}}
    peer, full, narrow, step = medians(
        lambda: baseline("peers/plain.py", "logreg", "--rounds", 200)["steady_s_per_round"],
        lambda: round_seconds(document, 3000),
        lambda: round_seconds(document | {"precision": {"bits": 8}}, 3000),
        lambda: round_seconds(buffered, 2000),
    )
    tasks = hetersim.run(document, timing_only=True, quiet=True).tasks
    scaled = peer * tasks.samples.mean() / peer_samples_a_task()
    show("plain.py logreg on two cores, scaled to our samples a task", scaled * 1e3, "ms/round")
    show("A logistic round, 50 of 9,367 clients", full * 1e3, "ms")
    show("  against the peer", scaled / full, "×", at_least=10)
    show("  at 8 bits", scaled / narrow, "×", at_least=5)
    show("Buffered mode", 10 / step, "updates/s")
    show("  against the peer", scaled / 50 / (step / 10), "×", at_least=3)
    return peer


def timing_only():
    document = SYNTHETIC | {"round": {"select": 100, "deadline_s": 23}}
    bare, ours = medians(
        bare_simpy, lambda: 100 / round_seconds(document, 10_000, timing_only=True)
    )
    show("simpy_rounds.py", bare, "tasks/s")
    show("Timing-only", ours, "tasks/s")
    show("  against bare SimPy", ours / bare, "×", at_least=2)


def whole_commands(peer_round_s):
    runs = [process(HETERSIM, "run", "aqfl-synthetic") for _ in range(4)][1:]
    wall_s = sorted(run.seconds for run in runs)[1]
    show("hetersim run aqfl-synthetic, with its report", wall_s, "s")
    show("  against the peer's 15,000 rounds", 15_000 * peer_round_s / wall_s, "×", at_least=6)
    show("  its largest process", max(run.peak_mb for run in runs), "MB", at_most=1500)
    with tempfile.TemporaryDirectory() as cache:
        cold = process(HETERSIM, "run", "aqfl-synthetic", HETERSIM_CACHE=cache)
    show("  the first time, compiling kernels", cold.seconds, "s")
    ours, pandas = medians(
        lambda: process(HETERSIM, "--help").seconds,
        lambda: process(sys.executable, "-c", "import pandas").seconds,
        repeats=7,
    )
    show("hetersim --help", ours, "s")
    show("  against importing pandas", ours / pandas, "×", at_most=2)


if __name__ == "__main__":
    peer_s = logistic()
    timing_only()
    whole_commands(peer_s)

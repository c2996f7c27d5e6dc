"""The report: over 15 runs and over 1,000, and over a large CSV of clients' accuracies."""

import tempfile
from pathlib import Path

import numpy as np
from harness import HETERSIM, process, show

# Small runs, so that a thousand of them take under a minute.
SMALL = ("data.clients=60", "data.features=4", "round.select=10", "training.max_samples=100")
ROUNDS = ("rounds=100", "evaluation.every=2")


def results(folder, *settings):
    options = [word for setting in settings for word in ("--set", setting)]
    process(HETERSIM, "run", "aqfl-synthetic", "--out", folder, "--no-report", *options)
    return folder


def report(source, out):
    return process(HETERSIM, "report", source, "--out", out)


def accuracies(path, clients=100_000):
    values = np.random.default_rng(0).uniform(40, 100, (2, 5, clients))
    rows = (f"m{m},{seed},c{c},{value:.2f}\n" for (m, seed, c), value in np.ndenumerate(values))
    path.write_text("method,seed,client,accuracy\n" + "".join(rows))
    return path


def main(scratch):
    out = scratch / "report"
    few = results(scratch / "few", *SMALL, *ROUNDS)
    sweep = f'sweep={{"round.deadline_s" = {list(range(5, 72))}}}'
    many = results(scratch / "many", *SMALL, *ROUNDS, sweep)
    report(few, out)
    small, large = report(few, out), report(many, out)
    show("hetersim report, 15 runs", small.seconds, "s")
    show("hetersim report, 1,005 runs (67 deadlines)", large.seconds, "s")
    show("  against 15 runs", large.seconds / small.seconds, "×", at_most=10)
    show("  peak memory", large.peak_mb, "MB", at_most=2000)
    full = report(results(scratch / "full"), out)
    show("hetersim report, aqfl-synthetic at full size", full.seconds, "s")
    show("  peak memory", full.peak_mb, "MB")
    own = report(accuracies(scratch / "accuracies.csv"), out)
    show("hetersim report, a CSV of 1,000,000 accuracies", own.seconds, "s")
    show("  peak memory", own.peak_mb, "MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))

"""Trace replay, large fleets and the shared link: `python benchmarks/replay.py`.

Runs are timing-only, on one job and written to disk. The model is FEMNIST's, whose transfers last
long enough to cross many steps of a trace.
"""

import tempfile
from pathlib import Path

import numpy as np
import tomli_w
from harness import HETERSIM, medians, process, show
from rounds import bare_simpy, round_seconds, run_seconds

WEEK_S = 7 * 86_400


def write_traces(folder):
    """200 links that change every second, and 1,000 devices online 10% or 1.2% of the time."""
    random = np.random.default_rng(0)
    rates = random.lognormal([3.2, 2.7], 0.5, (200, 1, 2)) * random.lognormal(0, 0.4, (200, 600, 2))
    lines = (
        f"t{k},{t},{down:.3f},{up:.3f}\n"
        for k in range(200)
        for t, (down, up) in enumerate(rates[k])
    )
    (folder / "links.csv").write_text("trace,time_s,down_mbps,up_mbps\n" + "".join(lines))
    for name, share in (("often", 0.1), ("seldom", 0.012)):
        starts = (np.arange(40) + random.random((1000, 1))) * WEEK_S / 40
        spell_s = share * WEEK_S / 40
        lines = (
            f"t{k},{s:.0f},{min(s + spell_s, WEEK_S):.0f}\n"
            for k in range(1000)
            for s in starts[k]
            if s < WEEK_S - 1
        )
        (folder / f"{name}.csv").write_text("trace,start_s,end_s\n" + "".join(lines))


def replay(folder, clients=10_000, online="often", select=100, **sections):
    return {
        "data": {"kind": "counts", "clients": clients, "samples": {"mean": 200, "sd": 80}},
        "model": {"kind": "femnist-cnn"},
        "round": {"select": select, "deadline_s": 120},
        "fleet": {
            "links": {"path": str(folder / "links.csv")},
            "availability": {"path": str(folder / f"{online}.csv"), "period_s": WEEK_S},
        },
    } | sections


def large_fleets(folder):
    def one_more_round(document, rounds=4000):
        fixed = min(run_seconds(document | {"rounds": 1}, timing_only=True) for _ in range(2))
        return (run_seconds(document | {"rounds": rounds}, timing_only=True) - fixed) / rounds

    for online, label in (("often", "10%"), ("seldom", "1.2%")):
        small, large = (replay(folder, clients, online) for clients in (10_000, 10_000_000))
        small_s, large_s = medians(
            lambda d=small: one_more_round(d), lambda d=large: one_more_round(d)
        )
        show(f"A round among 10,000,000 devices, {label} online", large_s * 1e3, "ms")
        show("  against a round among 10,000", large_s / small_s, "×", at_most=2)
    (folder / "large.toml").write_text(tomli_w.dumps(large | {"rounds": 1000}))
    whole = process(HETERSIM, "run", folder / "large.toml", "--timing-only", "--no-report")
    show("1,000 such rounds, as a whole process", whole.seconds, "s")
    show("  its memory", whole.peak_mb, "MB", at_most=1500)


def rates(folder):
    def tasks_a_second(rounds, select, **keys):
        document = replay(folder, 100_000, select=select, **keys)
        return lambda: select / round_seconds(document, rounds, timing_only=True)

    # The server can carry about half of what a cohort's own links could.
    bare, private, hundred, thousand = medians(
        bare_simpy,
        tasks_a_second(5000, 100),
        tasks_a_second(1000, 100, server={"down_mbps": 1500, "up_mbps": 400}),
        tasks_a_second(100, 1000, server={"down_mbps": 15_000, "up_mbps": 4000}),
    )
    show("simpy_rounds.py, which has no traces", bare, "tasks/s")
    show("Trace replay", private, "tasks/s")
    show("  against bare SimPy", private / bare, "×", at_least=1)
    show("With a shared server link, cohorts of 100", hundred, "tasks/s")
    show("  against bare SimPy", hundred / bare, "×", at_least=0.1)
    show("  time a task in cohorts of 1,000, against 100", hundred / thousand, "×", at_most=3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        write_traces(Path(name))
        rates(Path(name))
        large_fleets(Path(name))

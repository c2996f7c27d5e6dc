"""Batches: start-up, the gain from a second job, and memory as the rounds grow."""

import sys

from harness import HETERSIM, medians, process, show

SWEEP = (
    *("run", "sweep-deadline", "--no-report", "--set", "rounds=200"),
    *("--set", "evaluation.every=50"),
    *("--set", "sweep.round.over_selection=[1.0, 1.3]"),
    *("--set", "sweep.round.deadline_s=[16, 20, 23, 26, 30, 35, 40, 45, 50, 60]"),
)
SMALL = ("run", "sweep-speedup", "--no-report", "--set", "rounds=10", "--set", "seeds=[0]")
LONG = (
    *("run", "aqfl-synthetic", "--no-report", "--set", "variants={}", "--set", "seeds=[0]"),
    *("--set", "round.select=20", "--set", "evaluation.every=1000"),
)
HUGE = ("--set", f"sweep.rounds={list(range(1, 1001))}")


def timed(*arguments):
    return lambda: process(HETERSIM, *arguments).seconds


def start_up():
    pandas = lambda: process(sys.executable, "-c", "import pandas").seconds  # noqa: E731
    help_s, pandas_s = medians(timed("--help"), pandas, repeats=5)
    show("hetersim --help", help_s, "s")
    show("  as a share of `import pandas`", help_s / pandas_s, at_most=2)


def jobs(what, arguments, repeats, at_least):
    one, two = medians(*(timed(*arguments, "--jobs", n) for n in (1, 2)), repeats=repeats)
    show(f"{what}, one job", one, "s")
    show(f"{what}, two jobs", two, "s")
    show("  two jobs against one", one / two, "×", at_least=at_least)


def memory():
    short, long = (process(HETERSIM, *LONG, "--set", f"rounds={n}") for n in (10**4, 10**5))
    show("peak memory, 10,000 rounds", short.peak_mb, "MB")
    show("peak memory, 100,000 rounds", long.peak_mb, "MB")
    show("  growth", long.peak_mb / short.peak_mb, "×", at_most=1.1)


def refusal():
    script = '"$@"; test $? = 2'
    done = process("sh", "-c", script, "sh", HETERSIM, "run", "sweep-deadline", *HUGE)
    show("refusing a sweep of 60,000 runs", done.seconds, "s", at_most=1)


if __name__ == "__main__":
    process(HETERSIM, *SMALL)  # compiles the kernels
    start_up()
    refusal()
    jobs("6 runs of 10 rounds", SMALL, repeats=3, at_least=0.9)
    jobs("a sweep of 200 runs", SWEEP, repeats=1, at_least=1.7)
    memory()

"""QA-FedAvg-LMS beside the NumPy baseline: `python benchmarks/lms.py`.

The learning curves are timed as whole processes. The other shapes are whole runs on one job, with
compiled kernels, and their rates count the real numbers that the sensors read.
"""

import sys

import numpy as np
from harness import HETERSIM, medians, process, seconds, shared, show

import hetersim
from hetersim.lms import Adc, fedavg_lms

CURVES = (HETERSIM, "run", "qa-lms-curves", "--no-report")
PAPER = {
    "rounds": 500,
    "data": {"kind": "gaussian", "clients": 100, "features": 32},
    "model": {"kind": "lms", "trials": 200},
    "training": {"learning_rate": 0.05},
    "sensing": {"adc_bits": 3},
}
SHAPES = {
    "the paper's setting, 3 bits": {},
    "calibrated": {"model.compensation": "calibrated"},
    "complex signals": {"data.complex": True},
    "8-bit ADC": {"sensing.adc_bits": 8},
    "12-bit ADC": {"sensing.adc_bits": 12},
    "16-bit ADC": {"sensing.adc_bits": 16},
    "256 taps": {"data.features": 256, "rounds": 100},
    "10,000 devices, 10 trials": {
        "data.clients": 10_000,
        "round.select": 10_000,
        "model.trials": 10,
        "rounds": 200,
        "evaluation.every": 20,
    },
    "8-bit models": {"precision.bits": 8, "rounds": 50},
}


def curves():
    process(*CURVES, "--set", "rounds=2")  # compiles the kernels
    runs = [process(*CURVES) for _ in range(3)]
    ours = np.median([run.seconds for run in runs])
    theirs = process(sys.executable, "-B", shared("baselines/lms_numpy.py")).seconds
    show("hetersim run qa-lms-curves --no-report", ours, "s")
    show("lms_numpy.py", theirs, "s")
    show("  speed-up", theirs / ours, "x", at_least=7)
    show("  peak memory", max(run.peak_mb for run in runs), "MB", at_most=1000)


def values_a_second(overrides):
    def run(more):
        return hetersim.run(PAPER, overrides | more, jobs=1, quiet=True)

    run({"rounds": 2})
    given = {"rounds": 500, "data.clients": 100, "data.features": 32, "model.trials": 200}
    values = np.prod([overrides.get(key, value) for key, value in given.items()])
    return values * (2 if overrides.get("data.complex") else 1) / seconds(lambda: run({}))


def library():
    show("solving the 16-bit Lloyd-Max ADC", seconds(lambda: Adc(16)), "s")
    x = np.random.default_rng(0).normal(size=(1000, 100, 32))
    fedavg_lms(x[:1], x[:1, :, 0], 0.05, 3)
    for name, inputs in (("100 devices", x), ("one device", x.reshape(-1, 32))):
        (spent,) = medians(lambda x=inputs: seconds(lambda: fedavg_lms(x, x[..., 0], 0.005, 3)))
        show(f"fedavg_lms on arrays, {name}", 1e5 / spent, "samples/s")


if __name__ == "__main__":
    library()
    for name, overrides in SHAPES.items():
        show(name, values_a_second(overrides) / 1e6, "M/s")
    curves()

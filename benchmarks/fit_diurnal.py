"""Fit the `diurnal` model to FLASH's phones, and show the built-in model beside them.

It prints the constants of hetersim/fleet/diurnal.py. Give it FLASH's cached_timers.json.
"""

import sys

import numpy as np
from harness import shared

from hetersim.fleet.diurnal import Spells, diurnal
from hetersim.fleet.readers.availability import read_availability
from hetersim.fleet.statistics import mean_over_time, spells
from hetersim.scenario.schema.fleet import AvailabilityFile, Fleet

QUANTILES = [0.1, 0.25, 0.5, 0.75, 0.9, 0.99]


def by_hour(traces, days=6):
    return mean_over_time(traces, 3600.0 * np.arange(24 * days + 1)).reshape(days, 24).mean(axis=0)


def fit_spells(traces):
    """EM for a mixture of three kinds: log-normal lengths, and von Mises hours of starting."""
    online = spells(traces, 1)
    # The logs count whole seconds, and a sixth of all spells last 10 or 11 of them. A floor on
    # the spread keeps one kind from collapsing onto those.
    logs, least_sd = np.log(online.length_s)[:, None], 0.5
    angles = (online.start_s * 2 * np.pi / 86_400)[:, None]
    kappas = np.linspace(0, 10, 2001)
    resultants = np.gradient(np.log(np.i0(kappas)), kappas)  # I₁/I₀
    belongs = np.eye(3)[np.digitize(online.length_s, [30, 10_000])]
    for _ in range(2000):
        weights = belongs / belongs.sum(axis=0)
        centre = (weights * logs).sum(axis=0)
        sd = np.sqrt((weights * (logs - centre) ** 2).sum(axis=0)).clip(min=least_sd)
        resultant = (weights * np.exp(1j * angles)).sum(axis=0)
        kappa, peak = np.interp(np.abs(resultant), resultants, kappas), np.angle(resultant)
        belongs = belongs.mean(axis=0) * np.exp(
            kappa * np.cos(angles - peak) - ((logs - centre) / sd) ** 2 / 2
        )
        belongs /= sd * np.i0(kappa)
        belongs /= belongs.sum(axis=1, keepdims=True)
    return Spells(belongs.mean(axis=0), np.exp(centre), sd, peak * 12 / np.pi % 24, kappa)


def fit_keenness(traces):
    """A gamma shape by moments, from spells begun per second offline, less Poisson's variance."""
    counts = np.bincount(spells(traces, 1).trace, minlength=len(traces.spans))
    offline = (1 - traces.means) * traces.spans["period_us"]
    expected = offline * counts.sum() / offline.sum()
    return (expected**2).sum() / ((counts - expected) ** 2 - expected).sum()


def main():
    path = sys.argv[1] if len(sys.argv) > 1 else shared("data/availability/flash")
    [flash] = read_availability(AvailabilityFile(path=str(path), format="flash")).channels
    np.set_printoptions(precision=3, suppress=True, linewidth=100)
    for name, values in fit_spells(flash)._asdict().items():
        print(f"{name} = {values}")
    print(f"KEENNESS_SHAPE = {fit_keenness(flash):.2f}")
    [model] = diurnal(Fleet(), seed=0).channels
    figures = {
        "online share": lambda traces: traces.means.mean(keepdims=True),
        "spells a device and day": lambda traces: np.array(
            [len(spells(traces, 1).trace) / traces.spans["period_us"].sum() * 86_400e6]
        ),
        f"spell lengths in s at {QUANTILES}": lambda traces: np.quantile(
            spells(traces, 1).length_s, QUANTILES
        ).round(),
        "devices' shares at the same": lambda traces: np.quantile(traces.means, QUANTILES),
        "online share at 0, 3, … 21 h": lambda traces: by_hour(traces)[::3],
    }
    for name, figure in figures.items():
        print(f"\n{name}\n  FLASH   {figure(flash)}\n  diurnal {figure(model)}")


if __name__ == "__main__":
    main()

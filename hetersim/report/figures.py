"""Every figure of the report, as a function of `Results` that gives a matplotlib figure."""

from hetersim.report.contrasts import differences, normalised
from hetersim.report.people import (
    adc_energy,
    classes,
    client_spread,
    device_errors,
    outcomes,
    waste,
)
from hetersim.report.progress import cost_to_target, curves
from hetersim.report.sweeps import sweep_lines, sweep_map
from hetersim.report.timeline import timeline
from hetersim.report.view import View

__all__ = [
    "View",
    "adc_energy",
    "classes",
    "client_spread",
    "cost_to_target",
    "curves",
    "device_errors",
    "differences",
    "normalised",
    "outcomes",
    "sweep_lines",
    "sweep_map",
    "timeline",
    "waste",
]

"""Quantization-aware federated LMS on your own arrays, with no scenario.

`Adc` is the Lloyd-Max converter with its Bussgang gains. `fedavg_lms` runs the filter on recorded
samples, and `step_bounds` says which step sizes they allow. `Network` holds the theory for white
Gaussian signals.
"""

from hetersim.learning.lms.adc import Adc
from hetersim.learning.lms.recordings import Adaptation, fedavg_lms, step_bounds
from hetersim.learning.lms.theory import Network, StepBounds

__all__ = ["Adaptation", "Adc", "Network", "StepBounds", "fedavg_lms", "step_bounds"]

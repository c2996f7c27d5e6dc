"""Running totals of a run's tasks, and the summary metrics that follow from them."""

import numpy as np

from hetersim.arrays import Array, Floats, Row
from hetersim.jit import leaf_kernel
from hetersim.protocol.records import (
    AGGREGATED,
    COMMITTED,
    DISCARDED,
    SURPLUS,
    TASK_OUTCOMES,
    TOO_FEW,
)

ROUND_ROW = np.dtype(
    [
        ("round", "i8"),
        ("start_us", "i8"),
        ("end_us", "i8"),
        ("allowed_us", "i8"),
        ("outcome", "i8"),
        ("tasks", "i8", len(TASK_OUTCOMES)),
        ("bits", "i8"),
        ("bytes", "i8"),
        ("energy_j", "f8"),
    ]
)
_TASKS, _SAMPLES, _BITS, _BUSY_US, _BYTES, _ENERGY_J, _ADC_J, _SENSED = range(8)


class Tally:
    def __init__(self, class_names: tuple[str, ...], devices: int) -> None:
        self.class_names = class_names
        self.totals = np.zeros((len(class_names), len(TASK_OUTCOMES), _SENSED + 1))
        self.taken_part = np.zeros(devices, np.int32)
        """Each device's aggregated updates."""
        self.rounds = [0, 0, 0]
        """By outcome."""

    @property
    def spent(self) -> dict[str, float]:
        totals = self.totals.sum(axis=(0, 1))
        return {"bytes": float(totals[_BYTES]), "energy_j": float(totals[_ENERGY_J])}

    def metrics(self, eligible: int, reference_j: float) -> dict[str, float]:
        """`eligible` devices have samples. One costs `reference_j` at the reference ADC width."""
        by_outcome = self.totals.sum(axis=0)
        total, used = by_outcome.sum(axis=0), by_outcome[AGGREGATED]
        wasted = by_outcome[AGGREGATED + 1 :].sum(axis=0)
        counts = self.taken_part[self.taken_part > 0].astype(np.float64)
        with np.errstate(invalid="ignore", divide="ignore"):
            metrics = _rates(by_outcome) | self.spent
            metrics |= {
                "rounds": sum(self.rounds),
                "commit_rate": self.rounds[COMMITTED] / sum(self.rounds),
                "too_few_rate": self.rounds[TOO_FEW] / sum(self.rounds),
                "sample_coverage": used[_SAMPLES] / total[_SAMPLES],
                "wasted_time_s": wasted[_BUSY_US] / 1e6,
                "wasted_bytes": wasted[_BYTES],
                "wasted_energy_j": wasted[_ENERGY_J],
                "participation_jain": counts.sum() ** 2 / (eligible * np.square(counts).sum()),
            }
            if reference_j:
                metrics["adc_energy_j"] = total[_ADC_J]
                metrics["adc_energy_ratio"] = total[_ADC_J] / (total[_SENSED] * reference_j)
            for name, own in zip(self.class_names, self.totals, strict=True):
                by_class = _rates(own) | {
                    "selected_share": own[:, _TASKS].sum() / total[_TASKS],
                    "aggregated_share": own[AGGREGATED, _TASKS] / used[_TASKS],
                }
                metrics |= {f"{metric}/{name}": value for metric, value in by_class.items()}
        return metrics


def _rates(by_outcome: Floats) -> dict[str, float]:
    tasks = by_outcome[:, _TASKS]
    return {
        "success_rate": (tasks[AGGREGATED] + tasks[DISCARDED]) / (tasks.sum() - tasks[SURPLUS]),
        **{f"{name}_rate": tasks[index] / tasks.sum() for index, name in enumerate(TASK_OUTCOMES)},
        "mean_bits": by_outcome[:, _BITS].sum() / tasks.sum(),
    }


@leaf_kernel
def count_tasks(
    records: Array, kept: Array, rounds: Array, index: int, totals: Floats, taken_part: Array
) -> None:
    """Copy records to `kept`, and add them to their round's row and to the run's totals."""
    row: Row = rounds[index]
    for place in range(len(records)):
        task = kept[place] = records[place]
        sent = task.bytes_down + task.bytes_up
        row.tasks[task.outcome] += 1
        row.bits += task.bits
        row.bytes += sent
        row.energy_j += task.energy_j
        total = totals[task.device_class, task.outcome]
        total[_TASKS] += 1
        total[_SAMPLES] += task.samples
        total[_BITS] += task.bits
        total[_BUSY_US] += task.busy_us[0] + task.busy_us[1] + task.busy_us[2]
        total[_BYTES] += sent
        total[_ENERGY_J] += task.energy_j
        total[_ADC_J] += task.adc_j
        total[_SENSED] += task.sensed
        if task.outcome == AGGREGATED:
            taken_part[task.device] += 1

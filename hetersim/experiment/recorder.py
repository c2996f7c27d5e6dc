"""Turns rounds and evaluations into table rows, and hands them to a sink in batches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hetersim.arrays import Array, Ints
from hetersim.experiment.tally import ROUND_ROW, Tally, count_tasks
from hetersim.fleet.channel import NEVER
from hetersim.fleet.fleet import Fleet
from hetersim.fleet.traces import SECOND_US
from hetersim.learning.learner import Scores
from hetersim.protocol.records import (
    AGGREGATED,
    DISCARDED,
    LATE,
    OFFLINE,
    RECORD,
    ROUND_OUTCOMES,
    SURPLUS,
    TASK_OUTCOMES,
    Round,
)
from hetersim.results.run import Sink
from hetersim.widths import COMPUTE, DOWNLOAD, UPLOAD

_TASK_ROWS = 1 << 15
_ROUND_ROWS = 1 << 12


class Recorder:
    def __init__(self, sink: Sink, fleet: Fleet) -> None:
        self.tally = Tally(fleet.class_names, len(fleet))
        self._sink, self._fleet = sink, fleet
        self._tasks, self._rounds = np.zeros(_TASK_ROWS, RECORD), np.zeros(_ROUND_ROWS, ROUND_ROW)
        self._task_count = self._round_count = 0
        self._evals: list[dict[str, Any]] = []

    def round(self, ended: Round) -> None:
        if self._round_count == _ROUND_ROWS or self._task_count + len(ended.tasks) > _TASK_ROWS:
            self.flush()
        self._rounds[self._round_count] = (*ended[:-1], 0, 0, 0, 0)
        self._round_count += 1
        self.tally.rounds[ended.outcome] += 1
        self.tasks(ended.tasks)

    def tasks(self, records: Array) -> None:
        """Add tasks to the latest round."""
        first, self._task_count = self._task_count, self._task_count + len(records)
        if self._task_count > len(self._tasks):
            self._tasks = np.resize(self._tasks, self._task_count)
        count_tasks(
            records,
            self._tasks[first:],
            self._rounds,
            self._round_count - 1,
            self.tally.totals,
            self.tally.taken_part,
        )

    def evaluation(self, row: dict[str, Any]) -> None:
        self._evals.append(row)

    def clients(self, number: int, split: str, scores: Scores) -> None:
        devices = scores.clients
        columns = {
            "round": np.full(len(devices), number),
            "split": _text(np.zeros_like(devices), [split]),
            "device": self._names(devices),
            "device_class": _text(self._fleet.class_of[devices], self._fleet.class_names),
        }
        self._sink.write("clients", pa.table(columns | scores.columns))

    def flush(self) -> None:
        rounds, tasks = self._rounds[: self._round_count], self._tasks[: self._task_count]
        if len(rounds):
            self._sink.write("rounds", _rounds_table(rounds))
            numbers = np.repeat(rounds["round"], rounds["tasks"].sum(axis=1))
            self._sink.write("tasks", self._tasks_table(numbers, tasks))
        if self._evals:
            self._sink.write("evals", _evals_table(self._evals))
        self._task_count = self._round_count = 0
        self._evals = []

    def _tasks_table(self, numbers: Ints, tasks: Array) -> pa.Table:
        return _table(
            round=numbers,
            device=self._names(tasks["device"]),
            device_class=_text(tasks["device_class"], self._fleet.class_names),
            bits=tasks["bits"],
            samples=tasks["samples"],
            start_s=tasks["start_us"] / SECOND_US,
            end_s=tasks["end_us"] / SECOND_US,
            download_s=tasks["busy_us"][:, DOWNLOAD] / SECOND_US,
            compute_s=tasks["busy_us"][:, COMPUTE] / SECOND_US,
            upload_s=tasks["busy_us"][:, UPLOAD] / SECOND_US,
            bytes_down=tasks["bytes_down"],
            bytes_up=tasks["bytes_up"],
            energy_j=tasks["energy_j"],
            outcome=_text(tasks["outcome"], TASK_OUTCOMES),
        )

    def _names(self, devices: Ints) -> Any:
        if self._fleet.names is None:
            return devices
        distinct, codes = np.unique(devices, return_inverse=True)
        return _text(codes, self._fleet.names[distinct].tolist())


def _rounds_table(rounds: Array) -> pa.Table:
    tasks, selected = rounds["tasks"], rounds["tasks"].sum(axis=1)
    return _table(
        round=rounds["round"],
        start_s=rounds["start_us"] / SECOND_US,
        end_s=rounds["end_us"] / SECOND_US,
        deadline_s=np.where(rounds["allowed_us"] < NEVER, rounds["allowed_us"] / SECOND_US, np.inf),
        outcome=_text(rounds["outcome"], ROUND_OUTCOMES),
        selected=selected,
        reported=tasks[:, AGGREGATED] + tasks[:, DISCARDED],
        late=tasks[:, LATE],
        offline=tasks[:, OFFLINE],
        surplus=tasks[:, SURPLUS],
        mean_bits=np.where(selected > 0, rounds["bits"] / np.maximum(selected, 1), np.nan),
        bytes=rounds["bytes"],
        energy_j=rounds["energy_j"],
    )


def _evals_table(rows: list[dict[str, Any]]) -> pa.Table:
    table = pa.Table.from_pylist(rows)
    return table.set_column(
        table.column_names.index("split"), "split", table["split"].dictionary_encode()
    )


def _table(**columns: Any) -> pa.Table:
    """Arrow would share a contiguous array's memory, so views of the reused buffers are copied."""
    return pa.table(
        {
            name: np.array(column)
            if isinstance(column, np.ndarray) and column.base is not None
            else column
            for name, column in columns.items()
        }
    )


def _text(codes: Array, names: Sequence[str]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(codes.astype(np.int32), pa.array(names, pa.string()))

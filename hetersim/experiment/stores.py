"""Where a batch keeps what its runs send: in memory, or in a results folder."""

import re
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from hetersim.experiment.checkpoints import read_checkpoint, write_checkpoint
from hetersim.experiment.job import Checkpoint, Event, Failure, Rows
from hetersim.files.atomic import TEMPORARY, write_atomically
from hetersim.results.manifest import (
    CHECKPOINT,
    FAILURE,
    PART_NAME,
    RECEIPT,
    RUNS,
    Receipt,
    encoded,
    read_receipt,
)

_OURS = re.compile("|".join([PART_NAME.pattern, *map(re.escape, (RECEIPT, CHECKPOINT, FAILURE))]))


class Store(Protocol):
    def keep(self, run: str, event: Event) -> None: ...

    def receipt(self, run: str) -> Receipt | None: ...

    def checkpoint(self, run: str) -> Checkpoint | None: ...

    def part(self, run: str, name: str) -> Path | pa.Table: ...


class MemoryStore:
    def __init__(self) -> None:
        self._parts: dict[tuple[str, str], pa.Table] = {}
        self._receipts: dict[str, Receipt] = {}
        self._checkpoints: dict[str, Checkpoint] = {}

    def keep(self, run: str, event: Event) -> None:
        match event:
            case Rows(name, content):
                self._parts[run, name] = content
            case Checkpoint():
                self._checkpoints[run] = event
            case Receipt():
                self._receipts[run] = event
                self._checkpoints.pop(run, None)

    def receipt(self, run: str) -> Receipt | None:
        return self._receipts.get(run)

    def checkpoint(self, run: str) -> Checkpoint | None:
        return self._checkpoints.get(run)

    def part(self, run: str, name: str) -> pa.Table:
        return self._parts[run, name]


class FolderStore:
    """The runs of a results folder, which the caller has locked."""

    def __init__(self, folder: Path) -> None:
        self._runs = folder.absolute() / RUNS

    def keep(self, run: str, event: Event) -> None:
        match event:
            case Rows(name, content):
                write_atomically(self._made(run) / name, content)
            case Checkpoint():
                write_checkpoint(self._made(run), event)
            case Failure(message, details):
                text = (details or message).encode(errors="backslashreplace")
                write_atomically(self._made(run) / FAILURE, text)
            case Receipt(_, parts):
                write_atomically(self._made(run) / RECEIPT, encoded(event))
                tidy(self._runs / run, keep={RECEIPT, *(part.name for part in parts)})

    def receipt(self, run: str) -> Receipt | None:
        return read_receipt(self._runs / run)

    def checkpoint(self, run: str) -> Checkpoint | None:
        return read_checkpoint(self._runs / run)

    def part(self, run: str, name: str) -> Path:
        return self._runs / run / name

    def adopt(self, run: str, other: "FolderStore") -> None:
        """Copy a run from another folder, if it finished there."""
        if receipt := other.receipt(run):
            for part in receipt.parts:
                self.keep(run, Rows(part.name, other.part(run, part.name).read_bytes()))
            self.keep(run, receipt)

    def _made(self, run: str) -> Path:
        (self._runs / run).mkdir(parents=True, exist_ok=True)
        return self._runs / run


def tidy(run_folder: Path, keep: set[str]) -> None:
    """Remove those of a run's files that hetersim wrote, apart from `keep`."""
    for file in run_folder.iterdir():
        if file.name not in keep and (_OURS.fullmatch(file.name) or file.match(TEMPORARY)):
            file.unlink()

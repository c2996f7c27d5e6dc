"""One run as a stream of events. It is the same in this process, in a worker and on a cluster.

A run writes nothing: whoever started the batch keeps what the events carry.
"""

import pickle
import secrets
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

import cloudpickle
import pyarrow as pa

from hetersim.errors import InputError
from hetersim.experiment.identity import InputHashes, code_hash
from hetersim.experiment.objects import packed
from hetersim.experiment.simulation import Simulation
from hetersim.plugins import described
from hetersim.results.manifest import Part, Receipt
from hetersim.results.parts import as_parquet, checksum
from hetersim.scenario.schema import Scenario
from hetersim.scenario.shapes import plugins_of

CHECKPOINT_S = 60.0
_SLICE_S = 0.1


@dataclass(frozen=True)
class Progress:
    share: float


@dataclass(frozen=True)
class Rows:
    """The next part of a table: Parquet for a folder, or else Arrow."""

    name: str
    content: bytes | pa.Table


@dataclass(frozen=True)
class Checkpoint:
    """The state between two rounds, and the parts that hold every row before it."""

    state: bytes
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Pause:
    """The run has stopped at the checkpoint that it just sent, and waits for another turn."""


@dataclass(frozen=True)
class Failure:
    message: str
    details: str = ""
    bad_input: bool = False


Event: TypeAlias = Progress | Rows | Checkpoint | Pause | Receipt | Failure
"""A job's last event is a `Pause`, a `Receipt` or a `Failure`."""


@dataclass(frozen=True)
class Job:
    name: str
    scenario: Scenario
    seed: int
    timing_only: bool
    code: str
    inputs: dict[str, str]
    """With `code`, the hashes that the run's name was made from."""
    on_disk: bool
    checkpoint_s: float
    threads: int = 1
    pause_at: float | None = None
    """The share of its work after which it pauses, unless it began from a checkpoint."""
    checkpoint: Checkpoint | None = None

    def packed(self) -> bytes:
        """The job as another interpreter can unpickle it."""
        return packed(self, list(plugins_of(self.scenario).values()))


def events_of(job: Job) -> Iterator[Event]:
    """Do a job, from its checkpoint if it has one."""
    try:
        yield from _run(job)
    except Exception as error:
        if _was_interrupted(error):
            raise KeyboardInterrupt from None
        bad_input = isinstance(error, InputError)
        message = str(error) if bad_input else described(error)
        yield Failure(message, traceback.format_exc(), bad_input)


def _run(job: Job) -> Iterator[Event]:
    sink = _Sink(job.on_disk, list(job.checkpoint.parts) if job.checkpoint else [])
    simulation = Simulation(job.scenario, job.seed, sink, job.timing_only, job.threads)
    _check_inputs(job)
    if job.checkpoint:
        simulation.restore(pickle.loads(job.checkpoint.state))
    resumable, saved_at, slice_s = simulation.resumable, time.monotonic(), 0.0
    while True:
        simulation.advance(slice_s)
        if simulation.done:
            break
        share, state = simulation.share, None
        pauses = job.pause_at is not None and share >= job.pause_at and not job.checkpoint
        if resumable and (pauses or time.monotonic() - saved_at >= job.checkpoint_s):
            state, saved_at = _state_of(simulation), time.monotonic()
            resumable = state is not None
        yield from sink.drain()
        yield Progress(share)
        if state is not None:
            yield Checkpoint(state, tuple(sink.parts))
            if pauses:
                yield Pause()
                return
        slice_s = min(_SLICE_S, job.checkpoint_s)
    digest = simulation.finish()
    yield from sink.drain()
    yield Receipt(digest, tuple(sink.parts))


def _state_of(simulation: Simulation) -> bytes | None:
    """None if a user's part holds something that cannot be saved. Such a run restarts."""
    state = simulation.state()
    try:
        return bytes(cloudpickle.dumps(state))
    except (TypeError, pickle.PicklingError):
        return None


def _check_inputs(job: Job) -> None:
    if code_hash() != job.code:
        raise RuntimeError("the worker has another version of hetersim. Install the same one.")
    now = InputHashes().by_path(job.scenario)
    for path in job.inputs.keys() | now.keys():
        if now.get(path) != job.inputs.get(path):
            raise RuntimeError(f"{path} is not what it was when the batch began. Run it again.")


def _was_interrupted(error: BaseException | None) -> bool:
    """Ctrl-C inside compiled code can surface as the cause of another error."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


@dataclass
class _Sink:
    """Names each part after its content, so that parts of an abandoned attempt do no harm."""

    on_disk: bool
    parts: list[Part]
    waiting: list[Rows] = field(default_factory=list)

    def write(self, table: str, rows: pa.Table) -> None:
        content = as_parquet(rows) if self.on_disk else rows
        tag = checksum(content) if self.on_disk else secrets.token_hex(4)
        part = Part(f"{table}-{len(self.parts):06}-{tag}.parquet", len(content))
        self.parts.append(part)
        self.waiting.append(Rows(part.name, content))

    def drain(self) -> list[Rows]:
        waiting, self.waiting = self.waiting, []
        return waiting

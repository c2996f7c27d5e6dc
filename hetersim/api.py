"""From a scenario to its results: `hetersim.run`, and the steps that the command line shares."""

import errno
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from hetersim.errors import BatchError
from hetersim.experiment.batch import Batch
from hetersim.experiment.destination import claim, describe, relatives
from hetersim.experiment.stores import FolderStore, MemoryStore
from hetersim.files.atomic import write_atomically
from hetersim.report import write_report
from hetersim.results.export import summary_csv
from hetersim.results.manifest import FAILURE, RUNS, SUMMARY
from hetersim.results.parts import FinishedRun
from hetersim.results.results import Results
from hetersim.scenario.load import Source, load_study

Report: TypeAlias = Callable[[Results, Path], object]

_NAMED_FAILURES = 10


def run(
    scenario: Source,
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    timing_only: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    overwrite: bool = False,
    report: bool = True,
    quiet: bool = False,
) -> Results:
    """Run every variant of a scenario, in every cell of its sweep, with every seed.

    Args:
        scenario: a TOML file, a bundled name or a dict.
        overrides: new values by dotted key, as in `{"round.deadline_s": 30}`.
        out: a folder to save in, and to resume from. Without it nothing is written.
        timing_only: simulate the clock and the costs, and train nothing.
        jobs: the most cores to use. Default: all.
        cluster: a Dask scheduler's address, or "local" to start a cluster.
        overwrite: discard the runs that `out` holds.
        report: write the report in `out`.
        quiet: show no progress and no notes.

    Raises:
        InputError: for bad input, before anything is run or written.
        BatchError: if runs failed, once the others have finished, or if saving did.
    """
    batch = Batch(load_study(scenario, overrides), bool(timing_only), jobs, cluster, quiet)
    if out is not None:
        folder = Path(out).expanduser()
        results, _ = run_into(batch, folder, overwrite, write_report if report else None)
        return results
    with batch.connected() as client:
        runs = batch.complete(MemoryStore(), list(batch.runs), client)
    return _unless_failed(batch, _results(batch, runs), None)


def run_into(
    batch: Batch, out: Path | None, overwrite: bool, report: Report | None
) -> tuple[Results, Path]:
    """Complete a batch in `out`, or in its default folder. Returns the results and the folder."""
    with (
        batch.connected() as client,
        claim(out, batch.manifest, overwrite, batch.say) as folder,
        _resumable(folder, overwrite),
    ):
        store = FolderStore(folder)
        names = batch.unfinished(store)
        describe(folder, batch.manifest, batch.study.document(defaults=True), complete=not names)
        for other in relatives(folder, batch.manifest) if out is None and not overwrite else ():
            for name in names:
                store.adopt(name, FolderStore(other))
            names = [name for name in names if store.receipt(name) is None]
        if len(names) < len(batch.runs):
            batch.say(
                f"{len(batch.runs) - len(names):,} of {len(batch.runs):,} runs are saved already."
            )
        results = _results(batch, batch.complete(store, names, client))
        if results is not None:
            write_atomically(folder / SUMMARY, summary_csv(results).encode())
            if report:
                report(results, folder)
    return _unless_failed(batch, results, folder), folder


def _results(batch: Batch, runs: list[FinishedRun]) -> Results | None:
    return Results(runs, batch.study.name, batch.study.description) if runs else None


@contextmanager
def _resumable(folder: Path, overwrite: bool) -> Iterator[None]:
    """Adds how to carry on to whatever stops a batch from outside."""
    again = "run it again without --overwrite" if overwrite else "run the same command again"
    advice = f"Finished runs are kept in {folder}. To resume, {again}."
    try:
        yield
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(advice)
        raise
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        problem = f"{error.filename or folder}: {error.strerror or error}."
        fix = " The disk is full: free some space." if full else ""
        raise BatchError(f"{problem}{fix} {advice}") from error


def _unless_failed(batch: Batch, results: Results | None, folder: Path | None) -> Results:
    if results is not None and not batch.failures:
        return results
    failed = [(name, batch.failures[name]) for name in batch.runs if name in batch.failures]
    first, failure = failed[0]
    if results is None and all(failure.bad_input for _, failure in failed):
        raise batch.study.refusal(batch.runs[first][0], failure.message)
    lines = [f"{len(failed):,} of {len(batch.runs):,} runs failed:"]
    for name, each in failed[:_NAMED_FAILURES]:
        case, seed = batch.runs[name]
        lines.append(f"  {', '.join(filter(None, (case.title, f'seed {seed}')))}: {each.message}")
    if len(failed) > _NAMED_FAILURES:
        lines.append(f"  and {len(failed) - _NAMED_FAILURES:,} more")
    if folder:
        lines.append(f"The first one's details are in {folder / RUNS / first / FAILURE}.")
    error = BatchError("\n".join(lines), results)
    error.add_note(failure.details)
    raise error

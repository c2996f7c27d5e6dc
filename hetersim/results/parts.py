"""A finished run, whose tables are kept in parts: Parquet files, or Arrow tables in memory."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hetersim.errors import InputError
from hetersim.results.manifest import Manifest, Receipt
from hetersim.results.run import Digest, Label


@dataclass(frozen=True)
class FinishedRun:
    label: Label
    digest: Digest
    settings: dict[str, Any]
    parts: dict[str, list[Path | pa.Table]]
    """By table, in order."""

    def table(
        self, name: str, columns: Sequence[str] | None = None, rows: int | None = None
    ) -> pa.Table:
        pieces, held = [], 0
        for part in self.parts.get(name, ()):
            pieces.append(_read(part, columns))
            held += len(pieces[-1])
            if rows is not None and held >= rows:
                break
        return pa.concat_tables(pieces, promote_options="default") if pieces else _NOTHING


_NOTHING = pa.Table.from_batches([], pa.schema([]))


def finished_runs(
    manifest: Manifest,
    receipt_of: Callable[[str], Receipt | None],
    part_of: Callable[[str, str], Path | pa.Table],
) -> list[FinishedRun]:
    """The manifest's runs that have a receipt, in order. Their notes say if any lack one."""

    def found() -> Iterator[FinishedRun]:
        for case in manifest.cases:
            for seed in manifest.seeds:
                if receipt := receipt_of(name := case.run_name(seed)):
                    parts: dict[str, list[Path | pa.Table]] = {}
                    for part in receipt.parts:
                        parts.setdefault(part.table, []).append(part_of(name, part.name))
                    label = Label(case.variant, seed, case.cell)
                    yield FinishedRun(label, receipt.digest, case.settings, parts)

    runs, notes = list(found()), manifest.notes
    if len(runs) < (planned := len(manifest.cases) * len(manifest.seeds)):
        notes += (
            f"{planned - len(runs):,} of {planned:,} runs are unfinished, failed or damaged, and "
            "are left out. Run the scenario again to complete them.",
        )
    return [replace(r, digest=replace(r.digest, notes=notes + r.digest.notes)) for r in runs]


def as_parquet(rows: pa.Table) -> bytes:
    text = [field.name for field in rows.schema if pa.types.is_dictionary(field.type)]
    stream = pa.BufferOutputStream()
    pq.write_table(rows, stream, use_dictionary=text, write_statistics=False)
    return bytes(stream.getvalue())


def checksum(content: bytes) -> str:
    """It ends a part's name. Parquet's own checksums leave the file's metadata unguarded."""
    return f"{zlib.crc32(content):08x}"


def _read(part: Path | pa.Table, columns: Sequence[str] | None) -> pa.Table:
    if not isinstance(part, Path):
        return part.select(_among(part.column_names, columns))
    with suppress(OSError, pa.ArrowException):
        if part.stem.endswith(checksum(content := part.read_bytes())):
            file = pq.ParquetFile(pa.BufferReader(content))
            return file.read(_among(file.schema_arrow.names, columns), use_threads=False)
    raise InputError(
        f"{part}: it is damaged or gone. Delete {part.parent} and run the scenario again."
    )


def _among(present: list[str], wanted: Sequence[str] | None) -> list[str]:
    return present if wanted is None else [name for name in wanted if name in present]

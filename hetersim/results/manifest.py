"""The format of a results folder: its names, and the JSON files that describe it."""

import json
import re
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from hetersim.errors import InputError
from hetersim.files.source import read_text
from hetersim.results.run import TABLES, Digest

FORMAT = "hetersim-results"
FORMAT_VERSION = 1

MANIFEST = "manifest.json"
SCENARIO = "scenario.resolved.toml"
SUMMARY = "summary.csv"
RUNS = "runs"
RECEIPT = "run.json"
CHECKPOINT = "checkpoint.bin"
FAILURE = "error.txt"

RUN_NAME = re.compile(r"[0-9a-f]{16}-\d+")
PART_NAME = re.compile(rf"({'|'.join(TABLES)})-\d+-[0-9a-f]{{8}}\.parquet")


@dataclass(frozen=True)
class SavedCase:
    """One variant in one cell of the sweep."""

    variant: str
    cell: dict[str, Any]
    fingerprint: Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
    """A hash of all that decides its results, apart from the seed."""
    settings: dict[str, Any]

    def run_name(self, seed: int) -> str:
        return f"{self.fingerprint}-{seed}"


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The runs that a folder is meant to hold."""

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    hetersim_version: str
    code: str
    """A hash of the product's source."""
    name: str
    description: str
    timing_only: bool
    base: str
    """A hash of the settings outside the variants."""
    inputs: dict[str, str]
    """A hash of each input file or folder and each user's module, by path."""
    notes: tuple[str, ...]
    seeds: tuple[int, ...]
    cases: tuple[SavedCase, ...]


@dataclass(frozen=True)
class Part:
    """A file that holds some consecutive rows of one table."""

    name: Annotated[str, Field(pattern=f"^{PART_NAME.pattern}$")]
    size: int

    @property
    def table(self) -> str:
        return self.name.partition("-")[0]


@dataclass(frozen=True)
class Receipt:
    """What a run leaves when it has finished. It is written last."""

    digest: Digest
    parts: tuple[Part, ...]


def encoded(record: Manifest | Receipt) -> bytes:
    """The record as JSON. JSON has no infinity, but its readers take 1e999 for one."""
    text = json.dumps(asdict(record), indent=1)
    return re.sub(r"(?m)Infinity(?=,?$)", "1e999", text).encode()


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        problem = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder}: {problem}. Name a folder that `hetersim run` wrote.")
    content = _json(path)
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(
            f"{path}: hetersim did not write it, or it is damaged. Use another folder."
        )
    if (version := content.get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"{path}: it is in format {version}, but this hetersim reads format {FORMAT_VERSION}. "
            "Upgrade hetersim."
        )
    try:
        return _adapter(Manifest).validate_python(content)  # type: ignore[no-any-return]
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{path}: it is damaged at {where}. Run into a new folder.") from None


def read_receipt(run_folder: Path) -> Receipt | None:
    """The receipt of a run that finished and still has all its files whole."""
    try:
        receipt: Receipt = _adapter(Receipt).validate_python(_json(run_folder / RECEIPT))
    except (InputError, ValidationError):
        return None
    return receipt if are_whole(receipt.parts, run_folder) else None


def are_whole(parts: tuple[Part, ...], run_folder: Path) -> bool:
    try:
        return all((run_folder / part.name).stat().st_size == part.size for part in parts)
    except OSError:
        return False


def _json(path: Path) -> Any:
    text = read_text(path)
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)

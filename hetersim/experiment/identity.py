"""What decides a run's results: its settings, the content of its inputs, and the product's code."""

import hashlib
import json
from collections.abc import Callable
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from hetersim.data.identity import data_identity
from hetersim.experiment.objects import object_hash
from hetersim.files.digest import digest_files
from hetersim.files.source import files_in
from hetersim.fleet.readers.sources import files_of
from hetersim.plugins import resolve, source_files
from hetersim.results.manifest import Manifest, SavedCase
from hetersim.scenario.layers import with_value
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.fleet import DeviceFile, TraceFile
from hetersim.scenario.shapes import plugins_of
from hetersim.scenario.study import Case, Study
from hetersim.scenario.values import Key, dotted, saveable
from hetersim.version import VERSION


class InputHashes:
    """Hashes the files that scenarios name, each once."""

    def __init__(self) -> None:
        self._known: dict[str, dict[str, str]] = {}

    def of(self, scenario: Scenario) -> dict[Key, dict[str, str]]:
        """For each key that names files, their hashes by path."""
        hashes: dict[Key, dict[str, str]] = {
            ("data", "path"): self._once(_of_data, scenario, about=(scenario.data, scenario.model))
        }
        for name, section in scenario.fleet:
            if isinstance(section, DeviceFile | TraceFile):
                hashes["fleet", name, "path"] = self._once(_of_section, section, about=section)
        for key, value in plugins_of(scenario).items():
            if isinstance(value, str):
                module = value.partition(":")[0], scenario.module_path
                hashes[key] = self._once(_of_module, module, about=module)
        return {key: found for key, found in hashes.items() if found}

    def by_path(self, scenario: Scenario) -> dict[str, str]:
        return {path: hash for files in self.of(scenario).values() for path, hash in files.items()}

    def _once(
        self, hashed: Callable[[Any], dict[str, str]], value: Any, about: Any
    ) -> dict[str, str]:
        if (known := repr(about)) not in self._known:
            self._known[known] = hashed(value)
        return self._known[known]


def _of_data(scenario: Scenario) -> dict[str, str]:
    identity = data_identity(scenario)
    return {getattr(scenario.data, "path", scenario.data.kind): identity} if identity else {}


def _of_section(section: DeviceFile | TraceFile) -> dict[str, str]:
    return {section.path: digest_files(files_of(section))}


def _of_module(module: tuple[str, str | None]) -> dict[str, str]:
    return {str(file): digest_files([file]) for file in source_files(*module)}


def manifest_of(study: Study, timing_only: bool, inputs: InputHashes) -> Manifest:
    """What a folder of this study's results is meant to hold."""
    objects: dict[int, str] = {}
    cases = tuple(
        SavedCase(
            case.variant, case.cell, _fingerprint(case, timing_only, inputs, objects), case.settings
        )
        for case in study.cases
    )
    return Manifest(
        hetersim_version=VERSION,
        code=code_hash(),
        name=study.name,
        description=study.description,
        timing_only=timing_only,
        base=_hash([saveable(with_value(study.draft.base, ("module_path",), None)), timing_only]),
        inputs={p: h for case in study.cases for p, h in inputs.by_path(case.scenario).items()},
        notes=study.notes,
        seeds=study.seeds,
        cases=cases,
    )


@cache
def code_hash() -> str:
    """A hash of the source and bundled traces that results depend on."""
    package = Path(__file__).parent.parent
    outside = ("cli", "report", "scenarios", "traces")
    files = [f for f in package.rglob("*.py") if f.relative_to(package).parts[0] not in outside]
    traces = files_in(Path(str(resources.files("hetersim.traces"))))
    content = b"".join(file.read_bytes() for file in [*sorted(files), *traces])
    return hashlib.sha256(content).hexdigest()[:16]


def _fingerprint(
    case: Case, timing_only: bool, inputs: InputHashes, objects: dict[int, str]
) -> str:
    """Where a file is does not count, so that a project can be moved."""
    content: dict[str, Any] = {}
    settings = with_value(case.settings, ("module_path",), None)
    for key, files in inputs.of(case.scenario).items():
        content[dotted(key)] = list(files.values())
        settings = with_value(settings, key, None) if key[-1] == "path" else settings
    for key, value in plugins_of(case.scenario).items():
        if not isinstance(value, str):
            if id(value) not in objects:
                objects[id(value)] = object_hash(value)
            content[dotted(key)] = objects[id(value)]
        elif value.startswith("__main__:"):  # a notebook has no file
            content[dotted(key)] = object_hash(resolve(value, dotted(key), None))
    # The order of a table's keys may count, as that of the classes does.
    return _hash([settings, content, timing_only, code_hash()], sort_keys=False)


def _hash(value: Any, sort_keys: bool = True) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=sort_keys).encode()).hexdigest()[:16]

"""What a scenario's data is, whichever folder or branch it is found under."""

from pathlib import Path
from typing import Protocol

from hetersim.data.dataset import Dataset
from hetersim.data.hub import HubSource
from hetersim.data.leaf.source import LeafSource
from hetersim.data.needs import needs_of
from hetersim.data.table.source import TableSource, table_files
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.data import Hub, Leaf, Table


class Source(Protocol):
    identity: str
    """A hash of all that is read."""

    def build(self, timing_only: bool) -> Dataset: ...


def data_identity(scenario: Scenario) -> str:
    """A hash of the content of the files that the data comes from, or "" if there are none."""
    source = find_source(scenario)
    return source.identity if source else ""


def find_source(scenario: Scenario) -> Source | None:
    needs = needs_of(scenario)
    match data := scenario.data:
        case Leaf(path=str(path)):
            return LeafSource(Path(path), data, needs)
        case Table():
            return TableSource(table_files(Path(data.path)), data, needs)
        case Hub():
            return HubSource(data, needs)
    return None

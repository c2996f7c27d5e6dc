"""The settings that a report lists. A report is handed on, so paths lose their folders."""

from pathlib import PurePath
from typing import Any

from hetersim.report.view import View
from hetersim.results.groups import Group, as_text, differing_keys


def changes(view: View) -> dict[str, dict[str, str]]:
    """By variant, its values of the keys in which it differs from the baseline."""
    groups = view.results.cells.get(view.cell, {})
    found = {
        name: _written(group, differing_keys([_baseline(view), group]))
        for name, group in groups.items()
    }
    return {name: keys for name, keys in found.items() if keys}


def common(view: View) -> dict[str, str]:
    """The baseline's settings, but for those that are not set."""
    if not view.results.groups:
        return {}
    baseline = _baseline(view)
    return _written(
        baseline, [key for key, value in baseline.settings.items() if value is not None]
    )


def _baseline(view: View) -> Group:
    groups = view.results.cells[view.cell]
    return groups.get(view.results.baseline) or next(iter(groups.values()))


def _written(group: Group, keys: list[str]) -> dict[str, str]:
    return {
        key: as_text(_without_folders(key, group.settings.get(key)))[:400]
        for key in keys
        if key != "module_path"
    }


def _without_folders(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_folders(name, item) for name, item in value.items()}
    is_path = isinstance(value, str) and (key.endswith("path") or PurePath(value).is_absolute())
    return PurePath(value).name if is_path else value

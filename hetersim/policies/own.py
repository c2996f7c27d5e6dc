"""Users' own selectors and precision policies, with what they return checked."""

import re
import reprlib
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.own import OwnPart
from hetersim.policies.candidates import Candidates
from hetersim.policies.view import Devices, ServerView
from hetersim.widths import FLOAT_BITS

_NEEDS = ("losses", "deadline", "profiles", "oracle")


class _OwnPolicy(OwnPart):
    KEY: ClassVar[str]
    CALL: ClassVar[Mapping[str, tuple[str, ...]]]

    def __init__(self, value: Any, module_path: str | None) -> None:
        super().__init__(
            value, self.KEY, module_path, {**self.CALL, "observe": ("reports",)}, _NEEDS
        )
        [(self._name, arguments)] = self.CALL.items()
        if self.method(self._name) is None:
            raise self.fault(
                f"is no function and has no method {self._name}({', '.join(arguments)}). Add it."
            )
        if "oracle" in self.needs and "oracle" not in re.split("[.:]", self.title)[-1].lower():
            raise self.fault('needs to see the future, so its name must say "oracle". Rename it.')

    @property
    def observe(self) -> Any:
        return self.method("observe")

    def _numbers(self, what: str, *arguments: Any) -> Array:
        """The part's answer, which must be whole numbers."""
        call = self.method(self._name)
        assert call is not None
        answer = call(*arguments)
        try:
            numbers = np.asarray(answer.ids if isinstance(answer, Devices) else answer)
        except (TypeError, ValueError):
            numbers = np.array(None)
        if (
            numbers.dtype.kind not in "iuf"
            or numbers.ndim > 1
            or (numbers != np.floor(numbers)).any()
        ):
            raise self.fault(f"returned {reprlib.repr(answer)}. Return {what}.")
        return numbers


class OwnSelector(_OwnPolicy):
    KEY = "round.selector"
    CALL: ClassVar = {"select": ("candidates", "count", "view")}

    def select(self, candidates: Candidates, count: int, view: ServerView) -> Ints:
        numbers = self._numbers("a list or array of device ids", candidates, count, view).ravel()
        fix = f"in round {view.round}. Return at most `count` distinct ids from `candidates`."
        if len(numbers) > count:
            raise self.fault(f"selected {len(numbers):,} devices, not {count:,}, {fix}")
        for device in numbers[(numbers < 0) | (numbers >= candidates.population)][:1]:
            raise self.fault(f"selected device {device}, which does not exist, {fix}")
        ids = numbers.astype(np.int64)
        if len(set(ids.tolist())) < len(ids):
            raise self.fault(f"selected device {np.bincount(ids).argmax()} more than once {fix}")
        for device in ids[~candidates.include(ids)][:1]:
            raise self.fault(
                f"selected device {device}, which is offline, busy or has no samples, {fix}"
            )
        return ids


class OwnPrecision(_OwnPolicy):
    KEY = "precision.policy"
    CALL: ClassVar = {"bits": ("devices", "view")}

    def bits(self, devices: Devices, view: ServerView) -> Ints:
        devices.ids = devices.ids.copy()
        what = f"a whole width from 2 to {FLOAT_BITS} for each device, or one for all"
        widths = self._numbers(what, devices, view)
        if widths.ndim and len(widths) != len(devices):
            raise self.fault(
                f"gave {len(widths):,} widths for {len(devices):,} devices. Return {what}."
            )
        for width in widths[(widths < 2) | (widths > FLOAT_BITS)][:1]:
            raise self.fault(f"gave the width {width} in round {view.round}. Return {what}.")
        return np.full(len(devices), widths, np.int64)

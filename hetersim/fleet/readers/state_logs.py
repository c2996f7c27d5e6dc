"""FLASH's raw logs: a phone is available while it is locked, on Wi-Fi and charging."""

import re
from typing import NamedTuple

import numpy as np

from hetersim.arrays import Floats

_STAMP = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d"
_MESSAGE = re.compile(rf"^ *({_STAMP})[^\S\n]+(\S+)", re.MULTILINE)
_FILLED_LINE = re.compile(r"\S.*")
_CONDITIONS = (
    ("screen_lock", ("screen_unlock",)),
    ("wifi", ("2g", "3g", "4g", "5g", "unknown")),
    ("battery_charged_on", ("battery_charged_off",)),
)
"""The state that meets each condition, and those that end it."""
_CODES = {
    state: 2 * condition + (state == met)
    for condition, (met, unmet) in enumerate(_CONDITIONS)
    for state in (met, *unmet)
}


class StateLog(NamedTuple):
    """One phone's spells online, and its first and last message, in seconds since 1970."""

    start_s: Floats
    end_s: Floats
    first_s: float
    last_s: float
    unreadable: int


def read_state_log(messages: str) -> StateLog:
    """No condition holds until a message says so. A spell still open ends with the log."""
    found = _MESSAGE.findall(messages)
    unreadable = messages.strip().count("\n") + 1 - len(found)
    if unreadable:
        unreadable = len(_FILLED_LINE.findall(messages)) - len(found)
    if not found:
        return StateLog(np.zeros(0), np.zeros(0), 0.0, 0.0, unreadable)
    stamps, states = zip(*found, strict=True)
    time_s = np.array(stamps, "datetime64[s]").astype(np.float64)
    code_of = {state: _CODES.get(state.lower(), -1) for state in set(states)}
    order = np.argsort(time_s, kind="stable")
    time_s, codes = time_s[order], np.fromiter(map(code_of.__getitem__, states), np.int64)[order]

    # Each row of `latest` is, for one condition, the place of the last message about it.
    about = codes // 2 == np.arange(len(_CONDITIONS))[:, None]
    latest = np.maximum.accumulate(np.where(about, np.arange(len(codes)), -1), axis=1)
    online = ((latest >= 0) & (codes[latest] % 2 == 1)).all(axis=0)
    online[-1] = False
    changes = time_s[np.diff(online, prepend=False)]
    return StateLog(changes[0::2], changes[1::2], time_s[0], time_s[-1], unreadable)

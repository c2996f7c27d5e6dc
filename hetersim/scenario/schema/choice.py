"""Keys that name a built-in part or a user's own."""

import re
from typing import Any

from pydantic import PlainValidator

from hetersim.errors import did_you_mean

_MODULE_AND_NAME = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")


def is_plugin(value: Any) -> bool:
    """Whether a key's value is a user's own part: `"my_module:name"`, or a Python object."""
    if isinstance(value, str):
        return _MODULE_AND_NAME.fullmatch(value) is not None
    methods = ("__call__", "select", "bits", "step", "weights")
    return any(hasattr(value, method) for method in methods)


def built_in_or_own(*names: str) -> PlainValidator:
    """Accept one of `names`, or a plugin."""

    def check(value: Any) -> Any:
        if is_plugin(value) or (isinstance(value, str) and value in names):
            return value
        raise ValueError(
            f"{value!r} is unknown. {did_you_mean(str(value), names)} "
            'Name your own as "my_module:name".'
        )

    return PlainValidator(check)

"""Users' Python objects: a hash of what they do, and a way to send them to other processes."""

import hashlib
import io
import pickle
import secrets
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from hetersim.errors import InputError
from hetersim.plugins import is_installed

_BOOKKEEPING = {"__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl"}


def object_hash(value: Any) -> str:
    """A hash of an object's code and data, and of those of the user's that it refers to.

    What cannot be hashed gets a new value each time, so it is never answered from old results.
    """
    stream = io.BytesIO()
    try:
        _Describer(stream).dump(value)
    except Exception:
        return secrets.token_hex(32)
    return hashlib.sha256(stream.getbuffer()).hexdigest()


def packed(value: Any, carrying: list[Any]) -> bytes:
    """Pickle a value with the code of the user's objects, whose files a worker may not have."""
    homes = {sys.modules.get(getattr(item, "__module__", "")) for item in carrying}
    registered = cloudpickle.list_registry_pickle_by_value()
    own = [home for home in homes if home and _is_users(home) and home.__name__ not in registered]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise InputError(
            f"a part passed from Python cannot be sent to other processes ({error}). "
            'Pass jobs=1, or name it as "my_module:name".'
        ) from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def _is_users(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None)
    return file is not None and not is_installed(file)


class _Describer(pickle.Pickler):
    """Writes the user's functions and classes by content, free of file names and addresses."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, protocol=4)
        self.fast = True  # no memo: whether two equal strings are one object must not matter
        self._seen: set[object] = set()

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, set | frozenset):
            return "set", sorted(map(object_hash, value))
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_exceptiontable
        if isinstance(value, ModuleType):
            return value.__name__, self._members(value)
        if isinstance(value, staticmethod | classmethod):
            return type(value).__name__, value.__func__
        if isinstance(value, property):
            return "property", value.fget, value.fset
        if isinstance(value, FunctionType | type):
            return value.__qualname__, self._content(value)
        if hasattr(type(value), "detach") and hasattr(type(value), "numpy"):
            return "tensor", value.detach().cpu().numpy()
        if isinstance(wrapped := getattr(value, "__wrapped__", None), FunctionType):
            return type(value).__name__, wrapped  # such as a cached or compiled function
        return None

    def _members(self, module: ModuleType) -> dict[str, Any]:
        """As they were imported, since the file may have been edited since."""
        if module in self._seen or not _is_users(module):
            return {}
        self._seen.add(module)
        return {name: item for name, item in vars(module).items() if not name.startswith("__")}

    def _content(self, value: FunctionType | type) -> Any:
        own = _is_users(sys.modules.get(value.__module__))
        if value in self._seen or not (own or "<locals>" in value.__qualname__):
            return value.__module__
        self._seen.add(value)
        if isinstance(value, type):
            members = {name: item for name, item in vars(value).items() if _is_content(name, item)}
            return value.__bases__, members
        used = sorted(set(_names(value.__code__)) & value.__globals__.keys()) if own else []
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        defaults = value.__defaults__, value.__kwdefaults__, vars(value)
        return value.__code__, defaults, cells, {name: value.__globals__[name] for name in used}


def _is_content(name: str, member: Any) -> bool:
    is_slot = type(member).__name__ == "member_descriptor"
    return not (name in _BOOKKEEPING or name.startswith("__dataclass") or is_slot)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)

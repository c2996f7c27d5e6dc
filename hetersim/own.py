"""A user's own selector, precision policy or aggregation rule: a function, a class or an object."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from hetersim.errors import InputError, did_you_mean
from hetersim.plugins import described, name_of, resolve


class OwnPart:
    """`calls` gives each method's arguments. A plain function stands for the first method."""

    def __init__(
        self,
        value: Any,
        key: str,
        module_path: str | None,
        calls: Mapping[str, tuple[str, ...]],
        known_needs: Collection[str],
    ) -> None:
        self.title = f"{key}: {name_of(value)}"
        self._main = next(iter(calls))
        self._part = resolve(value, key, module_path)
        if isinstance(self._part, type):
            self._part = self._instance_of(self._part)
        self.needs = self._declared(known_needs)
        for name, arguments in calls.items():
            self._check_call(name, arguments)

    def method(self, name: str) -> Callable[..., Any] | None:
        fallback = self._part if name == self._main else None
        found = getattr(self._part, name, fallback)
        return found if callable(found) else None

    def fault(self, text: str) -> InputError:
        return InputError(f"{self.title} {text}")

    def _instance_of(self, kind: type) -> Any:
        try:
            return kind()
        except Exception as error:
            raise self.fault(
                f"cannot be made: {described(error)}. Give every argument a default, "
                "or name an instance."
            ) from error

    def _declared(self, known: Collection[str]) -> frozenset[str]:
        needs = getattr(self._part, "needs", ())
        needs = [needs] if isinstance(needs, str) or not isinstance(needs, Collection) else needs
        for need in (need for need in map(str, needs) if need not in known):
            raise self.fault(f"needs {need!r}, which is unknown. {did_you_mean(need, known)}")
        return frozenset(needs)

    def _check_call(self, name: str, arguments: tuple[str, ...]) -> None:
        try:
            inspect.signature(self.method(name) or (lambda *_: None)).bind(*arguments)
        except TypeError:
            raise self.fault(
                f"has the wrong arguments. Write it as {name}({', '.join(arguments)})."
            ) from None
        except ValueError:
            pass  # compiled functions may have no signature to check

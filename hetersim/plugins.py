"""Users' own parts, named `"my_module:name"` or passed from Python.

A user's modules are imported inside a private package that is named after their folder and their
source. So two modules of one name never meet, an edit takes effect at once, and a `selectors.py`
does not hide the standard library's.
"""

import ast
import builtins
import copy
import hashlib
import importlib.util
import operator
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from hetersim.errors import InputError, did_you_mean

_PREFIX = "hetersim_user_"


def resolve(value: Any, key: str, module_path: str | None) -> Any:
    """The object that `value` names, or `value` itself if it is not text.

    An instance is copied, so that what it learns in one run does not reach the next.
    """
    found = _find(value, key, Path(module_path or ".")) if isinstance(value, str) else value
    try:
        return copy.deepcopy(found)
    except Exception as error:
        raise InputError(
            f"{key}: each run needs its own copy of {name_of(value)}, but it cannot be copied "
            f"({error}). Pass a function or a class instead."
        ) from error


def name_of(value: Any) -> str:
    """What to call a part in messages and saved settings."""
    if isinstance(value, str):
        return value
    if isinstance(value, partial):
        return name_of(value.func)
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}:{named.__qualname__}"


def source_files(module: str, module_path: str | None) -> list[Path]:
    """The file of a module, and those of the user's other modules that it may import."""
    if folder := _home(module, Path(module_path or ".")):
        return _reached(module, folder)
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return []
    return [Path(spec.origin)] if spec and spec.origin and spec.has_location else []


def is_installed(file: str | Path) -> bool:
    """Whether a source file belongs to Python, hetersim or a library, rather than to the user."""
    path = Path(file)
    homes = (Path(sysconfig.get_path("stdlib")), Path(__file__).parent)
    in_library = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_library or any(path.is_relative_to(home) for home in homes)


def described(error: Exception) -> str:
    """An error on one line, with the last line of the user's own that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if f.filename[0] != "<" and not is_installed(f.filename)]
    where = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{where}"


def _find(text: str, key: str, folder: Path) -> Any:
    name, _, attribute = text.partition(":")
    try:
        module = _import(name, folder)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise InputError(
                f"{key}: there is no module {name!r} in {folder.absolute()}, and none is "
                "installed. Put its file there, or set module_path to its folder."
            ) from None
        raise InputError(
            f"{key}: importing {name!r} raised {described(error)}. Fix the module."
        ) from error
    try:
        return operator.attrgetter(attribute)(module)
    except AttributeError:
        names = [name for name in vars(module) if not name.startswith("_")]
        hint = did_you_mean(attribute, names) if names else "Define it there."
        where = getattr(module, "__file__", name)
        raise InputError(f"{key}: {where} has no {attribute!r}. {hint}") from None


def _import(name: str, module_path: Path) -> ModuleType:
    folder = _home(name, module_path)
    if folder is None:
        return importlib.import_module(name)
    sources = [(str(file), file.read_bytes()) for file in _reached(name, folder)]
    package = _PREFIX + hashlib.sha256(repr(sources).encode()).hexdigest()[:16]
    if package not in sys.modules:
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
        sys.modules[package] = ModuleType(package)
        sys.modules[package].__path__ = [str(folder)]
        importlib.invalidate_caches()
    return importlib.import_module(f"{package}.{name}")


def _home(name: str, module_path: Path) -> Path | None:
    """The folder that holds a user's module: `module_path`, or else one on Python's path."""
    if name.partition(".")[0] in ("hetersim", "__main__"):
        return None
    for folder in (Path(entry).absolute() for entry in (str(module_path), *sys.path)):
        if _file_of(name, folder):
            return folder if folder == module_path.absolute() or not is_installed(folder) else None
    return None


def _file_of(name: str, folder: Path) -> Path | None:
    stem = folder.joinpath(*name.split("."))
    return next((f for f in (stem / "__init__.py", Path(f"{stem}.py")) if f.is_file()), None)


def _is_beside(name: str, folder: Path) -> bool:
    """Whether `import name` in a user's module means another of the user's modules."""
    top = name.partition(".")[0]
    if top == "hetersim" or top in sys.stdlib_module_names:
        return False
    if _file_of(top, folder):
        return True
    # As in Python, a folder with no __init__.py gives way to a real package of its name.
    spec = PathFinder.find_spec(top)
    return (folder / top).is_dir() and (spec is None or spec.origin is None)


def _reached(module: str, folder: Path) -> list[Path]:
    files: set[Path] = set()
    waiting = [module]
    while waiting:
        name = waiting.pop()
        parent = name.rpartition(".")[0]
        waiting += [parent] if parent else []
        if (file := _file_of(name, folder)) and file not in files:
            files.add(file)
            package = name if file.name == "__init__.py" else parent
            imported = _imports(file.read_bytes(), package)
            waiting += [other for other in imported if _is_beside(other, folder)]
    return sorted(files)


@lru_cache(maxsize=256)
def _imports(source: bytes, package: str) -> tuple[str, ...]:
    try:
        return tuple(name for node in ast.walk(ast.parse(source)) for name in _named(node, package))
    except (SyntaxError, ValueError):
        return ()  # importing the module reports it


def _named(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        parents = package.split(".") if package else []
        parents = parents[: len(parents) + 1 - node.level] if node.level else []
        stem = [*parents, node.module] if node.module else parents
        yield from (".".join([*stem, alias.name]) for alias in node.names)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(_PREFIX) else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    """Runs a module from its source, with no bytecode file, and lets it import its neighbours."""

    def exec_module(self, module: ModuleType) -> None:
        own_import = partial(_import_beside, self.name.partition(".")[0])
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": own_import}
        exec(self.source_to_code(self.get_data(self.path), self.path), vars(module))


def _import_beside(
    package: str,
    name: str,
    globals: Any = None,
    locals: Any = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> ModuleType:
    if level or not _is_beside(name, Path(sys.modules[package].__path__[0])):
        return __import__(name, globals, locals, fromlist, level)
    return __import__(name, {"__package__": package}, None, fromlist, 1)

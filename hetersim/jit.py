"""Numba kernels, cached on disk.

Numba's own cache notices edits to a kernel's file, but not to the files of the kernels it calls.
Each module's kernels are therefore kept in a folder named after its source and after the source
of every hetersim module that it imports, directly or not.
"""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import Linkage
from numba._dispatcher import compute_fingerprint
from numba.core.compiler import Compiler
from numba.extending import register_jitable

from hetersim.files.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_ALWAYS = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SIMD = {"reassoc", "contract", "nsz", "arcp"}
_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from hetersim([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function with exact floating-point arithmetic."""
    return _compile(function, fastmath=False)


def leaf_kernel(function: Function) -> Function:
    """Compile an exact function that makes no array, and so need not count references to any.

    Counting would cost more than the work itself where tuples of arrays are passed around.
    """
    return _compile(function, fastmath=False, _nrt=False)


def inline_kernel(function: Function) -> Function:
    """Compile a small function that is merged into its callers, so that their loops vectorise."""
    return _compile(function, fastmath=False, forceinline=True)


def simd_kernel(function: Function) -> Function:
    """Compile a function whose sums may be reordered into SIMD lanes. NaN still spreads."""
    return _compile(function, fastmath=_SIMD)


def simd_leaf_kernel(function: Function) -> Function:
    """A `simd_kernel` that makes no array, as a `leaf_kernel` does not."""
    return _compile(function, fastmath=_SIMD, _nrt=False)


def inner_kernel(function: Function) -> Function:
    """An exact function that only kernels call, and that makes no array.

    It needs no wrapper for Python and no cache of its own, so it compiles several times faster.
    """
    return _inner(function, fastmath=False)


def simd_inner_kernel(function: Function) -> Function:
    """An `inner_kernel` whose sums may be reordered into SIMD lanes."""
    return _inner(function, fastmath=_SIMD)


def bound(compiled: Any, *fixed: Any) -> Callable[..., Any]:
    """`partial` for a kernel that is called very often, with the fixed arguments typed only once.

    Numba takes 10 µs a call to find the type of a tuple of many arrays.
    """
    entries: dict[bytes, Any] = {}

    def call(*rest: Any) -> Any:
        if (entry := entries.get(kinds := compute_fingerprint(rest))) is None:
            entry = entries[kinds] = compiled.compile(tuple(map(numba.typeof, (*fixed, *rest))))
        return entry(*fixed, *rest)

    return call


def _inner(function: Function, **options: Any) -> Function:
    register_jitable(error_model="numpy", no_cfunc_wrapper=True, _nrt=False, **options)(function)
    return function


def _compile(function: Function, **options: Any) -> Function:
    theirs = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_folder(Path(function.__code__.co_filename)))
    try:
        compiled = numba.njit(pipeline_class=_Compiler, **_ALWAYS, **options)(function)
    finally:
        numba.config.CACHE_DIR = theirs
    return cast(Function, compiled)


class _Compiler(Compiler):  # type: ignore[misc]
    """Makes each kernel call its own copies of its helpers.

    Numba links a copy of a helper into each caller and optimises it again there, which reorders
    its sums. The copies share one weak name, so whichever was loaded first would serve them all,
    and results would differ between the process that compiles and one that reads the cache.
    This reaches into Numba, which is why `setup.cfg` admits only versions that it is tested on.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        library = self.state.library = self.state.targetctx.codegen().create_library("kernel")
        library.enable_object_caching()
        optimise = library._optimize_final_module

        def privately() -> None:
            for function in library._final_module.functions:
                if function.linkage == Linkage.linkonce_odr and "hetersim" in function.name:
                    function.linkage = Linkage.internal
            optimise()

        library._optimize_final_module = privately


@cache
def _folder(source: Path) -> Path:
    reached, waiting = {source}, [source]
    while waiting:
        new = _imports(waiting.pop()) - reached
        reached |= new
        waiting += new
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(reached))).hexdigest()
    return cache_folder() / "kernels" / f"{source.stem}-{digest[:16]}"


@cache
def _imports(source: Path) -> frozenset[Path]:
    modules = []
    for module, names in _IMPORT.findall(source.read_text(encoding="utf-8")):
        stem = _PACKAGE.joinpath(*module.split("."))
        modules += [stem, *(stem / name for name in re.findall(r"\w+", names))]
    return frozenset(file for stem in modules if (file := stem.with_suffix(".py")).is_file())

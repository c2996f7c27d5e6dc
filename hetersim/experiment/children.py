"""Child processes that leave Ctrl-C to their parent and never outlive it."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any


def can_fork() -> bool:
    """Frameworks' threads and CUDA do not survive a fork, and only on Linux is it safe at all."""
    return sys.platform == "linux" and sys.modules.keys().isdisjoint(("torch", "jax", "tensorflow"))


def start_child(
    serve: Callable[..., None], *arguments: Any, forked: bool
) -> tuple[BaseProcess, Connection]:
    """Call `serve(pipe, *arguments)` in a new process. Returns it, and our end of the pipe."""
    context: Any = multiprocessing.get_context("fork" if forked else "spawn")
    ours, theirs = context.Pipe()
    process = context.Process(
        target=_main, args=(os.getpid(), serve, theirs, *arguments), daemon=True
    )
    with (
        nullcontext() if forked else without_main(),
        deaf_children(),
        # Python warns of any fork beside threads, such as Arrow's idle ones.
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),
    ):
        process.start()
    theirs.close()
    return process, ours


@contextmanager
def without_main() -> Iterator[None]:
    """Interpreters that start in here do not rerun the user's script, so it needs no guard."""
    if sys.platform != "win32":
        resource_tracker.ensure_running()  # starting it later would undo `deaf_children`
    main = sys.modules["__main__"]
    theirs = getattr(main, "__spec__", None)
    main.__spec__ = ModuleSpec("__main__", None)  # multiprocessing leaves one of this name alone
    try:
        yield
    finally:
        main.__spec__ = theirs


@contextmanager
def deaf_children() -> Iterator[None]:
    """Processes that start in here never hear Ctrl-C, even as they import."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _main(parent: int, serve: Callable[..., None], *arguments: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    serve(*arguments)


def _die_with(parent: int) -> None:
    while os.name != "posix" or os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)

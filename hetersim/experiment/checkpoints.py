"""Checkpoint files. Reading one unpickles it, so only those that this user signed are read."""

import hmac
import pickle
import secrets
from pathlib import Path

from hetersim.experiment.job import Checkpoint
from hetersim.files.atomic import write_atomically
from hetersim.files.cache import cache_folder
from hetersim.results.manifest import CHECKPOINT, are_whole

_SIZE = 32


def write_checkpoint(run_folder: Path, checkpoint: Checkpoint) -> None:
    content = pickle.dumps(checkpoint)
    write_atomically(run_folder / CHECKPOINT, _signature(run_folder.name, content) + content)


def read_checkpoint(run_folder: Path) -> Checkpoint | None:
    """None unless the file is whole, of this run, signed by this user, and has its parts."""
    if not (run_folder / CHECKPOINT).is_file():
        return None
    signed = (run_folder / CHECKPOINT).read_bytes()
    signature, content = signed[:_SIZE], signed[_SIZE:]
    if not hmac.compare_digest(signature, _signature(run_folder.name, content)):
        return None
    checkpoint: Checkpoint = pickle.loads(content)
    return checkpoint if are_whole(checkpoint.parts, run_folder) else None


def _signature(run: str, content: bytes) -> bytes:
    return hmac.digest(hmac.digest(_secret(), run.encode(), "sha256"), content, "sha256")


def _secret() -> bytes:
    path = cache_folder() / "checkpoint.key"
    try:
        if not path.is_file() or path.stat().st_size != _SIZE:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, secrets.token_bytes(_SIZE), mode=0o600)
        return path.read_bytes()
    except OSError:
        return secrets.token_bytes(_SIZE)  # with nowhere to keep a key, runs restart

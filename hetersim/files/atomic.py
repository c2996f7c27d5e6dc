"""Files that appear whole or not at all."""

import secrets
from pathlib import Path

TEMPORARY = ".hetersim-*.tmp"
"""The pattern of what a writer leaves behind if it is killed."""


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Create or replace a file. If writing fails, whatever was there stays as it was."""
    temporary = path.with_name(TEMPORARY.replace("*", secrets.token_hex(8)))
    try:
        temporary.touch(mode, exist_ok=False)
        temporary.write_bytes(content)
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)

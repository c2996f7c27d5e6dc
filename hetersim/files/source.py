"""Input files: found, unpacked, held to a size limit and decoded."""

import gzip
import zlib
from pathlib import Path

from hetersim.errors import InputError

MAX_BYTES = 2 << 30
"""The most that one input file may hold once unpacked."""
_CHUNK = 1 << 24


def files_in(path: Path) -> list[Path]:
    """The file itself, or a folder's files by name, without hidden and system files."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    files = sorted(file for file in path.iterdir() if file.is_file() and not _is_litter(file))
    if not files:
        raise InputError(f"{path}: the folder holds no files. Check the path.")
    return files


def plain_name(path: Path) -> Path:
    """The file's name without `.gz`, so that its stem and suffix tell what it holds."""
    return Path(path.stem if _is_packed(path) else path.name)


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """The file's content, unpacked if its name ends in `.gz`."""
    try:
        if not _is_packed(path):
            _hold_to(limit, path.stat().st_size, path)
            return path.read_bytes()
        with gzip.open(path) as stream:
            # Measure what does not fit in one chunk before keeping it, so a refusal is cheap.
            head = stream.read(_CHUNK)
            size = len(head)
            while size <= limit and (chunk := stream.read(_CHUNK)):
                size += len(chunk)
            _hold_to(limit, size, path)
            if size == len(head):
                return head
            stream.seek(0)
            return stream.read(size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: not a whole gzip file ({error}). Fetch it again.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """The file's content as UTF-8 text, without a byte order mark."""
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None


def _hold_to(limit: int, size: int, path: Path) -> None:
    if size > limit:
        raise InputError(
            f"{path}: it holds more than the limit of {limit >> 20:,} MiB. Use smaller files."
        )


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _is_litter(path: Path) -> bool:
    return path.name.startswith((".", "~$")) or path.name.lower() in ("thumbs.db", "desktop.ini")

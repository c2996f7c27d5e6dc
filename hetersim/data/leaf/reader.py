"""LEAF's JSON files as a corpus. Only one client at a time becomes Python objects."""

import codecs
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.data.corpus import Corpus
from hetersim.data.dataset import Split, hold_to_limit, offsets_of
from hetersim.data.images import Picture
from hetersim.data.leaf.folders import LeafFolder
from hetersim.data.leaf.samples import SampleReader
from hetersim.data.needs import Needs
from hetersim.data.progress import tracked
from hetersim.errors import InputError
from hetersim.files.source import read_bytes, read_text

_KEY_BEFORE = re.compile(rb'"([^"]*)"\s*:\s*\Z')


class _File(msgspec.Struct):
    """`num_samples` is often wrong, so it is not read."""

    user_data: dict[str, msgspec.Raw]
    users: list[str | int] = []


def read_leaf(folder: LeafFolder, needs: Needs) -> Corpus:
    reader, size = SampleReader(needs), 0
    homes: dict[tuple[str, str], Path] = {}
    found: dict[str, dict[str, tuple[Array, Array]]] = {split: {} for split in folder.splits}
    files = [(split, file) for split, files in folder.splits.items() for file in files]
    for split, file in tracked(files, len(files), "Reading LEAF files"):
        for name, raw in _clients(file):
            if (split, name) in homes:
                raise InputError(_twice(name, file, homes[split, name]))
            homes[split, name] = file
            if arrays := reader.read(raw, f"{file}, client {name!r}"):
                found[split][name] = arrays
                size += arrays[0].nbytes
                hold_to_limit(size, f"{folder.root}: its samples", "Use some of its files.")
    for split, clients in found.items():
        if not clients:
            raise InputError(f"{folder.splits[split][0]}: no client has any samples. Add some.")
    assert reader.content is not None
    names = list(dict.fromkeys(name for _, name in homes))
    return Corpus(
        _joined(found, names),
        reader.content,
        np.array(names),
        tuple(reader.lexicon),
        in_order=needs.series or reader.content == "words",
    )


def leaf_pictures(folder: LeafFolder, corpus: Corpus, ids: Ints) -> Iterator[Picture]:
    owners = np.empty(len(corpus.lexicon), np.int64)
    for split in corpus.splits.values():
        owners[split.x] = np.arange(len(split.sizes)).repeat(split.sizes)
    assert corpus.names is not None
    for number in ids:
        place = f"{folder.root}, client {str(corpus.names[owners[number]])!r}"
        yield Picture(place, folder.images / corpus.lexicon[number])


def _clients(file: Path) -> Iterator[tuple[str, msgspec.Raw]]:
    """A file's clients in the order of `users`, then any that only `user_data` has."""
    content = read_bytes(file).removeprefix(codecs.BOM_UTF8)
    try:
        parsed = msgspec.json.decode(content, type=_File)
    except (msgspec.ValidationError, RecursionError) as error:
        raise InputError(
            f"{file}: not in LEAF's format ({error}). It must hold "
            '{"users": [names], "user_data": {name: {"x": [samples], "y": [labels]}}}.'
        ) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        read_text(file)  # Raises if the encoding is the cause.
        raise InputError(_broken(file, content, str(error))) from None
    listed = [unicodedata.normalize("NFC", str(name)) for name in parsed.users]
    samples = {unicodedata.normalize("NFC", name): raw for name, raw in parsed.user_data.items()}
    unlisted = samples.keys() - set(listed)
    for name in listed + [name for name in samples if name in unlisted]:
        if name not in samples:
            raise InputError(
                f"{file}, client {name!r}: it is in users but not in user_data. "
                "Add its samples, or remove it from users."
            )
        yield name, samples[name]


def _broken(file: Path, content: bytes, error: str) -> str:
    if not (byte := re.search(r"\(byte (\d+)\)", error)):
        place = _place(file, content, len(content))
        return f"{place}: the JSON is truncated. Fetch or make the file again."
    at = int(byte[1])
    near = content[max(at - 1, 0) : at + 20].decode(errors="replace")
    fix = "Give a finite number." if re.search("NaN|Infinity", near) else "Correct it."
    return f"{_place(file, content, at)}: {error}, near {near!r}. {fix}"


def _place(file: Path, content: bytes, at: int) -> str:
    """Name the line of a byte, and the client whose entry opened last before it."""
    line = content.count(b"\n", 0, at) + 1
    start = content.find(b'"user_data"')
    while start >= 0 and (at := content.rfind(b"{", start, at)) >= 0:
        key = _KEY_BEFORE.search(content[max(at - 500, 0) : at])
        if key and key[1] != b"user_data":
            return f"{file}, line {line}, client {key[1].decode(errors='replace')!r}"
    return f"{file}, line {line}"


def _twice(name: str, file: Path, first: Path) -> str:
    if file == first:
        return f"{file}, client {name!r}: it is listed twice in users. List it once."
    return (
        f"{file}, client {name!r}: it is also in {first.name}. Keep each client in one file, "
        "and training and test files in folders named train/ and test/."
    )


def _joined(
    found: Mapping[str, dict[str, tuple[Array, Array]]], names: Sequence[str]
) -> dict[str, Split]:
    # Where only some clients' numbers looked like FEMNIST's pixels, none are.
    mixed = len({x.ndim for clients in found.values() for x, _ in clients.values()}) > 1
    splits = {}
    for split, clients in found.items():
        sizes = np.array([len(clients[name][1]) if name in clients else 0 for name in names])
        xs, ys = zip(*(clients.pop(name) for name in names if name in clients), strict=True)
        x = np.concatenate([_as_numbers(x) for x in xs] if mixed else xs)
        splits[split] = Split(x, np.concatenate(ys), offsets_of(sizes))
    return splits


def _as_numbers(x: Array) -> Array:
    return x.reshape(len(x), -1) / np.float32(255) if x.dtype == np.uint8 else x

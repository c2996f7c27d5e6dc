"""`data.kind = "hub"`: the `flwrlabs` data sets, fetched by the hub's client and read as tables."""

import contextlib
import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path

from hetersim.data.dataset import Dataset
from hetersim.data.needs import Needs
from hetersim.data.table.source import TableSource
from hetersim.errors import InputError, how_to_install
from hetersim.files.atomic import write_atomically
from hetersim.files.cache import cache_folder
from hetersim.scenario.schema.data import Hub, Stored, Table

_COLUMNS = {
    "femnist": ("image", "writer_id", "character"),
    "celeba": ("image", "celeb_id", "Smiling"),
    "shakespeare": ("x", "character_id", "y"),
}
"""The input, the client and the target of each data set."""


class HubSource(TableSource):
    """The hub's own splits are pooled, since test samples must come from each client."""

    def __init__(self, data: Hub, needs: Needs) -> None:
        name = data.name or needs.benchmark
        if name not in _COLUMNS:
            raise InputError(
                "data.name: the hub has no data set for this model. Set it to one of "
                f'{", ".join(_COLUMNS)}, or use data.kind = "leaf" with data.path.'
            )
        self.repository = f"flwrlabs/{name}"
        self.snapshot, files = _pinned(self.repository, data.revision)
        feature, client, target = _COLUMNS[name]
        settings = data.model_dump(include=set(Stored.model_fields))
        if name == "celeba" and not (data.image_shape or needs.image):
            settings["image_shape"] = [84, 84, 3]
        table = Table(
            kind="table",
            path=str(self.snapshot),
            features=[feature],
            client=client,
            target=target,
            text="next-character" if name == "shakespeare" else None,
            **settings,
        )
        super().__init__(files, table, needs)

    def build(self, timing_only: bool) -> Dataset:
        dataset = super().build(timing_only)
        note = f"The data is {self.repository} at commit {self.snapshot.name}."
        return replace(dataset, notes=(note, *dataset.notes))


def _pinned(repository: str, revision: str) -> tuple[Path, list[Path]]:
    """The folder and files of the first complete download of a revision.

    A branch that moves later cannot change the data under a batch, and no network is needed.
    """
    name = hashlib.sha256(repr((os.environ.get("HF_ENDPOINT"), repository, revision)).encode())
    pin = cache_folder() / "hub" / f"{name.hexdigest()[:32]}.json"
    with contextlib.suppress(OSError, ValueError):
        snapshot, *files = map(Path, json.loads(pin.read_bytes()))
        if all(file.is_file() for file in files):
            return snapshot, files
    snapshot, files = _download(repository, revision)
    with contextlib.suppress(OSError):
        pin.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(pin, json.dumps([str(path) for path in (snapshot, *files)]).encode())
    return snapshot, files


def _download(repository: str, revision: str) -> tuple[Path, list[Path]]:
    try:
        from huggingface_hub import HfApi
    except ImportError:
        fix = how_to_install("hub", "huggingface_hub")
        raise InputError(f'data.kind: "hub" needs the hub\'s client. {fix}') from None
    api = HfApi()
    try:
        # Ask for the list first: offline, the client would pass off a partial download as whole.
        info = api.dataset_info(repository, revision=revision, timeout=30)
        names = [file.rfilename for file in info.siblings or ()]
        names = [name for name in names if name.endswith(".parquet")] or [
            name for name in names if name.endswith(".csv")
        ]
        files = [
            Path(api.hf_hub_download(repository, name, repo_type="dataset", revision=info.sha))
            for name in sorted(names)
        ]
    except Exception as error:  # Each version of the client has its own HTTP library and errors.
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise InputError(
            f"data.kind: {repository} at {revision!r} could not be fetched from {api.endpoint} "
            f'({cause}). Check the network and data.revision, or use data.kind = "leaf".'
        ) from None
    if not files:
        raise InputError(
            f"data.revision: {repository} has no tables at {revision!r}. Choose another."
        )
    return next(folder for folder in files[0].parents if folder.name == info.sha), files

"""Where a LEAF data set keeps its files."""

import re
from dataclasses import dataclass
from pathlib import Path

from hetersim.data.images import is_image_name
from hetersim.errors import InputError
from hetersim.files.source import files_in, plain_name

_SPLITS = {"train": "train", "test": "test", "val": "validation", "validation": "validation"}
_SPLIT_IN_NAME = re.compile(f"({'|'.join(_SPLITS)})(?![a-z])")
_IMAGES = Path("raw", "img_align_celeba")


@dataclass(frozen=True)
class LeafFolder:
    root: Path
    splits: dict[str, list[Path]]
    """The JSON files of each split. Those of unsplit data are all `train`."""
    images: Path
    """Where CelebA's images are, if this is CelebA."""

    def files(self) -> list[Path]:
        """Every file that reading may touch."""
        found = [file for files in self.splits.values() for file in files]
        return found + sorted(
            (file for file in self.images.glob("*") if is_image_name(file.name)), key=str
        )


def find_leaf(path: Path) -> LeafFolder:
    """Accepts the folder that holds `train/`, the benchmark's folder above it, or unsplit files."""
    for root in (path, path / "data"):
        folders = {child.name.lower(): child for child in root.glob("*") if child.is_dir()}
        if "train" in folders:
            found = {
                split: _json_files(folders[name])
                for name, split in _SPLITS.items()
                if name in folders
            }
            return LeafFolder(root, found, root / _IMAGES)
        if "all_data" in folders:
            return LeafFolder(root, {"train": _json_files(folders["all_data"])}, root / _IMAGES)
    root = path.parent if path.is_file() else path
    home = root.parent if root.name.lower() in (*_SPLITS, "all_data") else root
    return LeafFolder(root, _by_name(_json_files(path)), home / _IMAGES)


def _by_name(files: list[Path]) -> dict[str, list[Path]]:
    """Files side by side are split if each names its split, as `train_data.json` does."""
    found: dict[str, list[Path]] = {}
    for file in files:
        if len(words := _SPLIT_IN_NAME.findall(file.name.lower())) != 1:
            return {"train": files}
        found.setdefault(_SPLITS[words[0]], []).append(file)
    if "train" not in found:
        return {"train": files}
    return {split: found[split] for split in _SPLITS.values() if split in found}


def _json_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir() and not any(map(_is_json, path.glob("[!.]*"))):
        raise InputError(
            f"{path}: it holds no .json or .json.gz files. "
            "Set data.path to a folder with train/ and test/, or with LEAF's JSON files."
        )
    return list(filter(_is_json, files_in(path)))


def _is_json(path: Path) -> bool:
    return plain_name(path).suffix.lower() == ".json"

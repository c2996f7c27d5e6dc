"""The scenarios that ship with hetersim."""

import re
import shutil
import tomllib
from importlib import resources
from pathlib import Path

from hetersim.errors import InputError, did_you_mean

_TRACE = re.compile(r'"\.\./traces/([^"]+)"')


def bundled_files() -> dict[str, Path]:
    """Each bundled scenario's file, by name."""
    folder = Path(str(resources.files("hetersim.scenarios")))
    return {file.stem: file for file in sorted(folder.glob("*.toml"))}


def descriptions() -> dict[str, str]:
    """What each bundled scenario is for, by name."""
    return {
        name: tomllib.loads(file.read_text(encoding="utf-8")).get("description", "")
        for name, file in bundled_files().items()
    }


def copy_bundled(name: str, destination: Path) -> list[Path]:
    """Copy a bundled scenario and the traces that it names, and return what was made."""
    files = bundled_files()
    if name not in files:
        raise InputError(f"{name}: no bundled scenario has that name. {did_you_mean(name, files)}")
    text = files[name].read_text(encoding="utf-8")
    traces = set(_TRACE.findall(text))
    folder = destination.with_name(re.sub(r"[^\w.-]", "-", destination.stem) + "-traces")
    made = [destination, folder] if traces else [destination]
    for path in made:
        if path.exists() or path.is_symlink():
            raise InputError(
                f"{path}: it exists already. Give the copy another name: "
                f"hetersim init {name} NEW.toml"
            )
    destination.parent.mkdir(parents=True, exist_ok=True)
    for trace in traces:
        source = files[name].parent.parent / "traces" / trace
        (folder / trace).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, folder / trace)
    with destination.open("x", encoding="utf-8") as copy:
        copy.write(_TRACE.sub(lambda match: f'"{folder.name}/{match[1]}"', text))
    return made

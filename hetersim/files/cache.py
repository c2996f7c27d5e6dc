"""Where compiled kernels and parsed data sets are kept. Deleting the folder is always safe."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """`HETERSIM_CACHE` if it is set, and otherwise the user's cache directory."""
    return Path(os.environ.get("HETERSIM_CACHE") or platformdirs.user_cache_dir("hetersim"))

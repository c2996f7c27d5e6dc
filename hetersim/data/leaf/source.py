"""`data.kind = "leaf"`."""

from functools import partial
from itertools import chain
from pathlib import Path

from hetersim.data.cache import cached
from hetersim.data.corpus import Corpus
from hetersim.data.dataset import Dataset, refuse_huge
from hetersim.data.finish import finish
from hetersim.data.leaf.folders import find_leaf
from hetersim.data.leaf.reader import leaf_pictures, read_leaf
from hetersim.data.needs import Needs
from hetersim.files.digest import digest_files
from hetersim.scenario.schema.data import Leaf


class LeafSource:
    def __init__(self, path: Path, data: Leaf, needs: Needs) -> None:
        self.path, self.data, self.needs = path, data, needs
        self.folder = find_leaf(path)
        refuse_huge(chain.from_iterable(self.folder.splits.values()))
        self.identity = digest_files(self.folder.files())

    def build(self, timing_only: bool) -> Dataset:
        """Parsing is the slow part, so its result is kept for other splits and clients too."""
        settings = (self.identity, self.needs)
        corpus = cached(Corpus, settings, partial(read_leaf, self.folder, self.needs))
        album = partial(leaf_pictures, self.folder, corpus)
        return finish(corpus, album, self.data, self.needs, timing_only, str(self.path))

"""`data.kind = "table"`."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hetersim.arrays import Ints
from hetersim.data.dataset import Dataset, refuse_huge
from hetersim.data.finish import finish
from hetersim.data.images import Picture
from hetersim.data.needs import Needs
from hetersim.data.table.sheet import PARQUET
from hetersim.errors import InputError
from hetersim.files.digest import digest_files
from hetersim.files.source import files_in, plain_name
from hetersim.scenario.schema.data import Table

if TYPE_CHECKING:
    from hetersim.data.table.columns import Columns

_SUFFIXES = (".csv", ".tsv", *PARQUET, ".npz")


class TableSource:
    """Arrow is imported only if the table must be read, and not to find it in the cache."""

    def __init__(self, files: Sequence[Path], data: Table, needs: Needs) -> None:
        self.files, self.data, self.needs = files, data, needs
        refuse_huge(file for file in files if file.suffix.lower() not in PARQUET)
        self.identity = digest_files([*files, *self._image_files()])

    def build(self, timing_only: bool) -> Dataset:
        from hetersim.data.table.reader import read_table

        corpus = read_table(self._table, self.data, self.needs)
        if corpus.content != "images":
            del self._table  # Its cells take more memory than the samples do.
        return finish(corpus, self._pictures, self.data, self.needs, timing_only, self.data.path)

    def _pictures(self, rows: Ints) -> Iterator[Picture]:
        from hetersim.data.table.features import feature_columns

        (column,) = feature_columns(self._table, self.data, wants_text=False)
        return self._table.pictures(column, rows)

    @cached_property
    def _table(self) -> "Columns":
        from hetersim.data.table.columns import Columns
        from hetersim.data.table.formats import open_sheet

        keep_spaces = (self.data.text or self.needs.text) == "next-character"
        sheets = [open_sheet(file, self.data, keep_spaces) for file in self.files]
        return Columns(sheets, self.data.path)

    def _image_files(self) -> list[Path]:
        """The images that the table names, which are as much its content as its cells are."""
        column, *others = self.data.features or [""]
        if not column or others or self.data.text or self.needs.text:
            return []
        if not self._table.names_images(column):
            return []
        pictures = self._pictures(np.arange(len(self._table)))
        named = {picture.source for picture in pictures}
        return sorted(file for file in named if isinstance(file, Path) and file.is_file())


def table_files(path: Path) -> list[Path]:
    """The file itself, or the tables in a folder."""
    files = files_in(path)
    if path.is_dir():
        files = [file for file in files if plain_name(file).suffix.lower() in _SUFFIXES]
    if not files:
        raise InputError(
            f"{path}: it holds no {', '.join(_SUFFIXES)} files. Set data.path to your table."
        )
    return files

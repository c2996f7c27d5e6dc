"""Which of a table's rows are complete, who holds each, and their targets."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hetersim.arrays import Array, Bools, Ints
from hetersim.data.corpus import Content, Corpus
from hetersim.data.dataset import Split, offsets_of
from hetersim.data.needs import Needs
from hetersim.data.table import targets
from hetersim.data.table.columns import Columns
from hetersim.data.table.features import is_constant, listed
from hetersim.data.table.partition import deal
from hetersim.data.table.sheet import rows_with
from hetersim.data.text import Lexicon
from hetersim.errors import InputError
from hetersim.files.source import plain_name
from hetersim.scenario.schema.data import Table


class Reading:
    """Each column that is read marks the rows that it lacks. The other rows become samples."""

    def __init__(self, table: Columns, data: Table, needs: Needs) -> None:
        self.table, self.data, self.needs = table, data, needs
        self.target = table.find(data.target)
        self._absent: dict[str, Bools] = {}
        self.notes: list[str] = []
        self.holders = self._holders()

    def note(self, fact: str) -> None:
        self.notes.append(f"{Path(self.table.origin).name}: {fact}")

    def numbers(self, column: str, fix: str) -> Array:
        """`fix` is the advice to give if the column holds text."""
        values = self.table.numbers(column, fix)
        self._absent[column] = rows_with(np.isnan(values))
        return values

    def texts(self, column: str) -> list[str]:
        texts, markers = self.table.texts(column), {"", *self.data.missing}
        self._absent[column] = np.fromiter(map(markers.__contains__, texts), np.bool_, len(texts))
        return texts

    def complete_rows(self) -> Ints:
        counts = {name: int(absent.sum()) for name, absent in self._absent.items()}
        worst, total = max(counts, key=counts.__getitem__), len(self.table)
        rows = np.flatnonzero(~np.logical_or.reduce(list(self._absent.values())))
        if not len(rows):
            raise InputError(
                f"{self.table.origin}, column {worst!r}: it lacks {counts[worst]:,} of {total:,} "
                "values, and no row is complete. Fill it, or leave it out."
            )
        if len(rows) < total:
            self.note(
                f"left out {total - len(rows):,} of {total:,} rows with missing values; "
                f"{worst!r} lacks the most ({counts[worst]:,})."
            )
        return rows

    def rows_and_targets(self) -> tuple[Ints, Array]:
        """The complete rows, and their labels or the numbers to estimate."""
        rows, y = self._quantities() if self.needs.regression else self._labels()
        if is_constant(y):
            raise self.constant(self.target, "Choose another data.target.")
        return rows, y

    def constant(self, column: str, fix: str) -> InputError:
        return InputError(
            f"{self.table.origin}, column {column!r}: it is constant, so nothing can be learned "
            f"from it. {fix}"
        )

    def corpus(
        self, content: Content, x: Array, y: Array, rows: Ints, source: Ints | None = None
    ) -> Corpus:
        """Group samples by client. Each of `rows` gave one, or `source` says which gave each."""
        names = None
        if self.holders:
            present, owners = np.unique(self.holders[0][rows], return_inverse=True)
            names, clients = np.array(self.holders[1])[present], len(present)
            if lost := [name for name in np.delete(self.holders[1], present).tolist() if name]:
                self.note(f"no row is complete for the clients {listed(lost)}.")
        else:
            owners, clients = deal(self.data, y[: len(rows)])
        owners = owners if source is None else owners[source]
        order = np.argsort(owners.astype(np.min_scalar_type(clients)), kind="stable")  # by radix
        train = Split(
            x.take(order, 0), y[order], offsets_of(np.bincount(owners, minlength=clients))
        )
        return Corpus({"train": train}, content, names, notes=tuple(self.notes))

    def _holders(self) -> tuple[Array, Sequence[str]] | None:
        """Each row's index into the clients' names, and those names, if they have any."""
        if self.data.client:
            column = self.table.find(self.data.client)
            codes, names = self.table.labels(column)
            self._absent[column] = targets.absent_texts(names, self.data.missing)[codes]
            self._note_lookalikes(column, names)
            return codes, names
        if self.data.partition == "files":
            lexicon = Lexicon()
            codes = lexicon.ids(plain_name(sheet.path).stem for sheet in self.table.sheets)
            return codes.repeat(np.diff(self.table.offsets)), list(lexicon)
        return None

    def _note_lookalikes(self, column: str, texts: Sequence[str]) -> None:
        """Point out the first two names that differ only in case, width or a full stop."""
        seen: dict[str, str] = {}
        for text in texts:
            plain = unicodedata.normalize("NFKC", text).casefold().rstrip(". ")
            if len(plain) > 1 and (first := seen.setdefault(plain, text)) != text:
                self.note(f"{first!r} and {text!r} in {column!r} look alike, but are kept apart.")
                return

    def _quantities(self) -> tuple[Ints, Array]:
        y = self.numbers(self.target, "Choose a numeric target, or learn it as a label.")
        if y.size != len(y):
            raise InputError(
                f"{self.table.origin}, column {self.target!r}: it holds an array for each row. "
                "Give one number."
            )
        rows = self.complete_rows()
        return rows, y.ravel()[rows].astype(np.float64)

    def _labels(self) -> tuple[Ints, Array]:
        codes, texts = self.table.labels(self.target)
        self._absent[self.target] = targets.absent_labels(texts, self.data.missing)[codes]
        self._note_lookalikes(self.target, texts)
        rows = self.complete_rows()
        y, order = targets.numbered_labels(
            self.table, self.target, codes, texts, rows, self.needs.classes
        )
        if order:
            self.note(f"the labels of {self.target!r} are numbered from 0: {listed(order)}.")
        return rows, y

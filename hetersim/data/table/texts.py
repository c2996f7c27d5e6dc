"""Samples from a table's column of text."""

from dataclasses import replace
from itertools import pairwise

from hetersim.arrays import Array, Ints
from hetersim.data import text
from hetersim.data.corpus import Corpus
from hetersim.data.dataset import hold_to_limit
from hetersim.data.table.features import feature_columns, listed
from hetersim.data.table.rows import Reading
from hetersim.errors import InputError
from hetersim.scenario.schema.data import TextTask


def read_text_column(reading: Reading, task: TextTask) -> Corpus:
    if task == "label":
        return _sentences(reading)
    _refuse_partition(reading, "dirichlet")
    if task == "next-word":
        return _next_words(reading)
    targets = reading.texts(reading.target)
    if reading.data.features or len(next(filter(None, targets), "")) == 1:
        return _given_windows(reading, targets)
    return _sliding_windows(reading, targets)


def _sentences(reading: Reading) -> Corpus:
    texts, lexicon = reading.texts(_input_column(reading)), text.word_lexicon()
    rows, y = reading.rows_and_targets()
    x = text.sentences((texts[row] for row in rows), _width(reading, 25, len(rows)), lexicon)
    return replace(reading.corpus("words", x, y, rows), lexicon=tuple(lexicon))


def _next_words(reading: Reading) -> Corpus:
    if reading.data.features:
        raise InputError(
            "data.features: next words are learned from the text in data.target alone. "
            "Name the column there, and remove data.features."
        )
    texts, lexicon = reading.texts(reading.target), text.word_lexicon()
    rows = reading.complete_rows()
    width = _width(reading, 10, len(rows))
    x, y, source = text.next_words((texts[row] for row in rows), width, lexicon)
    corpus = reading.corpus("words", x, y, rows, source)
    return replace(corpus, lexicon=tuple(lexicon), in_order=True)


def _given_windows(reading: Reading, following: list[str]) -> Corpus:
    """One column holds the windows, and the target the character after each."""
    _refuse_partition(reading, "blocks")  # One client's test text would start the next's.
    column = _input_column(reading)
    windows = reading.texts(column)
    rows = reading.complete_rows()
    x = _code_points(reading, column, windows, rows, len(windows[rows[0]]))
    y = _code_points(reading, reading.target, following, rows, 1)[:, 0]
    return reading.corpus("characters", x, y, rows)


def _sliding_windows(reading: Reading, texts: list[str]) -> Corpus:
    """The target holds running text. As in LEAF, a client's is joined by single spaces."""
    rows = reading.complete_rows()
    corpus = reading.corpus("characters", rows, rows, rows)
    dealt = corpus.splits["train"]
    joined = [
        " ".join(word for row in dealt.x[start:end] for word in texts[row].split())
        for start, end in pairwise(dealt.offsets)
    ]
    width = _width(reading, 80, sum(map(len, joined)))
    return replace(corpus, splits={"train": text.sliding_windows(joined, width)})


def _input_column(reading: Reading) -> str:
    columns = feature_columns(reading.table, reading.data, wants_text=True)
    if len(columns) > 1:
        raise InputError(
            f"{reading.table.origin}: a text model reads one column. "
            f"Set data.features to one of {listed(columns)}."
        )
    return columns[0]


def _code_points(reading: Reading, column: str, texts: list[str], rows: Ints, width: int) -> Array:
    kept = texts if len(rows) == len(texts) else [texts[row] for row in rows]
    return text.code_points(kept, width, lambda k: reading.table.place(rows[k], column))


def _width(reading: Reading, default: int, samples: int) -> int:
    width = reading.data.tokens or default
    cause = f"data.tokens: {samples:,} samples of {width:,} tokens"
    hold_to_limit(4 * samples * width, cause, "Use fewer tokens, or less text.")
    return width


def _refuse_partition(reading: Reading, partition: str) -> None:
    if reading.data.partition == partition:
        raise InputError(
            f'data.partition: running text cannot be dealt as "{partition}". '
            'Use "iid" or "files", or set data.client.'
        )

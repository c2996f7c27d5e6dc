"""The summary as CSV, Markdown and LaTeX. Users' names stay text in each."""

import csv
import io
import math
import re
import textwrap
from collections.abc import Iterable
from typing import Any

from hetersim.results.metrics import MINUS
from hetersim.results.overview import Entry, Table
from hetersim.results.results import Results

MEANS = "Mean over seeds ± half the width of its 95% interval."
DIFFERENCES = "Difference, paired seed by seed, ± half the width of its 95% interval."

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_GREEK_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "#$%&_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {MINUS: "$-$", "±": r"$\pm$", "µ": r"$\mu$", "≤": r"$\le$", "≥": r"$\ge$", "≈": r"$\approx$"}
    | {letter: f"$\\{name}$" for letter, name in zip(_GREEK, _GREEK_NAMES.split(), strict=True)}
)
_LATEX_ROWS = 40
"""A float cannot break across pages, so a longer table becomes several."""


def summary_csv(*experiments: Results) -> str:
    """`Results.summary` in full. With several experiments, a `scenario` column comes first."""
    swept = dict.fromkeys(key for results in experiments for key in results.swept)
    rest = [name for name in experiments[0].summary_columns[1:] if name not in swept]
    columns = [*(["scenario"] if len(experiments) > 1 else []), "variant", *swept, *rest]
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n", extrasaction="ignore")
    writer.writeheader()
    for results in experiments:
        names = ["scenario", *results.summary_columns]
        for row in results.summary_rows():
            writer.writerow(dict(zip(names, map(_csv_cell, (results.name, *row)), strict=True)))
    return text.getvalue()


def _csv_cell(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return "" if isinstance(value, float) and math.isnan(value) else value


def printable(text: str) -> str:
    """On one line, with control characters spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def shortened(name: str, width: int) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    if len(name) <= width:
        return name
    head = (width - 1) // 2
    return name[:head] + "…" + name[len(name) - (width - 1 - head) :]


def summary_markdown(*experiments: Results) -> str:
    blocks = []
    for results in experiments:
        blocks += [f"# {_markdown(results.name)}", _markdown(results.finding.text)]
        blocks += [f"> {_markdown(caution)}" for caution in results.cautions]
        for caption, table in _tables(results):
            blocks += [caption, _markdown_table(table)]
    return "\n\n".join(blocks) + "\n"


def _markdown(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", printable(text))
    return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", text)


def _markdown_table(table: Table) -> str:
    lines: list[Iterable[str]] = [
        map(_markdown, table.labels + table.headings),
        [":--"] * len(table.labels) + ["--:"] * len(table.headings),
        *([*map(_markdown, names), *map(str, entries)] for names, entries in table.rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def summary_latex(*experiments: Results) -> str:
    """Floats to `\\input` into a document that loads `booktabs` and `graphicx`."""
    blocks = [r"% Needs \usepackage{booktabs} and \usepackage{graphicx}."]
    for results in experiments:
        for caption, table in _tables(results):
            warned = [text for text in results.cautions if caption == MEANS]
            for first in range(0, len(table.rows), _LATEX_ROWS):
                part = table._replace(rows=table.rows[first : first + _LATEX_ROWS])
                words = ["Continued."] if first else [caption, *warned]
                blocks.append(_latex_table(part, " ".join([f"{results.name}.", *words])))
                # LaTeX holds only so many floats at once.
                blocks += [r"\clearpage"] * (len(part.rows) == _LATEX_ROWS)
    return "\n\n".join(blocks) + "\n"


def _latex(text: str | Entry) -> str:
    return printable(str(text)).translate(_LATEX)


def _latex_table(table: Table, caption: str) -> str:
    def row(cells: Iterable[str]) -> str:
        return "    " + " & ".join(cells) + r" \\"

    def stacked(heading: str) -> str:
        """On several lines, so that the table need not shrink past reading."""
        lines = textwrap.wrap(heading, 10, break_long_words=False)
        return r"\shortstack[r]{" + r"\\".join(map(_latex, lines)) + "}"

    return "\n".join(
        [
            r"\begin{table*}",
            r"  \centering\setlength{\tabcolsep}{3pt}",
            rf"  \caption{{{_latex(caption)}}}",
            r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"  \begin{{tabular}}{{{'l' * len(table.labels)}{'r' * len(table.headings)}}}",
            r"    \toprule",
            row([*map(_latex, table.labels), *map(stacked, table.headings)]),
            r"    \midrule",
            *(row([*map(_latex, names), *map(_latex, entries)]) for names, entries in table.rows),
            r"    \bottomrule",
            r"  \end{tabular}}",
            r"\end{table*}",
        ]
    )


def _tables(results: Results) -> list[tuple[str, Table]]:
    tables = [(MEANS, results.overview.means()), (DIFFERENCES, results.overview.differences())]
    return [(caption, table) for caption, table in tables if table.rows]

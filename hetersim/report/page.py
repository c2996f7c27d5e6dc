"""The report: one page that needs no other file, with its figures and summaries beside it."""

import base64
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import jinja2

from hetersim.errors import InputError
from hetersim.report import figures
from hetersim.report.settings import changes, common
from hetersim.report.sheet import Key, Sheet, as_png
from hetersim.report.style import Look, styled
from hetersim.report.sweeps import is_faceted, varied
from hetersim.report.view import NothingToDrawError, View
from hetersim.results import export
from hetersim.results.manifest import SUMMARY
from hetersim.results.overview import html_table
from hetersim.results.report_files import FIGURES, LATEX, MARKDOWN, PAGE, replace_report
from hetersim.results.results import Results
from hetersim.version import VERSION

MAX_ILLUSTRATED = 8
"""With more experiments than this, each gets its tables but no figures of its own."""
_TABLE_ROWS = 2000
_SWEEP_LINES = 4

Plan: TypeAlias = dict[str, Callable[[], Sheet]]
"""How to draw some figures, by the names of their files."""


class Tile(NamedTuple):
    png: str
    """In base 64."""
    size: tuple[int, int]
    description: str


class Plate(NamedTuple):
    """A figure as the page shows it."""

    file: str
    caption: str
    keys: Sequence[Key]
    tiles: Sequence[Tile]


def write_page(experiments: Sequence[Results], folder: Path, target: float | None) -> Path:
    if not experiments:
        raise InputError("There is nothing to report. Give the results of at least one run.")
    if target is not None and not 0 < target <= 1:
        raise InputError(f"The target accuracy is {target:g}. Give a share, such as 0.8 for 80%.")
    experiments = _named_apart(experiments)
    files: dict[str, bytes] = {}
    with styled():
        html = _page(experiments, target, files)
    texts = {
        SUMMARY: export.summary_csv(*experiments),
        MARKDOWN: export.summary_markdown(*experiments),
        LATEX: export.summary_latex(*experiments),
        PAGE: html,
    }
    files |= {name: text.encode(errors="backslashreplace") for name, text in texts.items()}
    replace_report(folder, files)
    return folder / PAGE


def _named_apart(experiments: Sequence[Results]) -> list[Results]:
    uses = Counter(results.name for results in experiments)
    return [
        Results(each.runs, f"{each.name} ({number})", each.description, each.baseline)
        if uses[each.name] > 1
        else each
        for number, each in enumerate(experiments, 1)
    ]


def _page(experiments: Sequence[Results], target: float | None, files: dict[str, bytes]) -> str:
    looks: dict[str, Look] = {}
    views = [View(results, looks=looks) for results in experiments]
    several = len(views) > 1
    chapters = []
    for number, view in enumerate(views, 1):
        place = f"{FIGURES}/{number}-{slug(view.results.name)}" if several else FIGURES
        plans = _plans(view, target) if len(views) <= MAX_ILLUSTRATED else {}
        sections = {title: list(_plates(plan, place, files)) for title, plan in plans.items()}
        chapters.append((view, {title: plates for title, plates in sections.items() if plates}))
    across: Plan = {"normalised": partial(figures.normalised, views)} if several else {}
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("hetersim.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html.j2").render(
        chapters=chapters,
        across=list(_plates(across, FIGURES, files)),
        table=html_table,
        limit=_TABLE_ROWS,
        changes=changes,
        common=common,
        slug=slug,
        most=MAX_ILLUSTRATED,
        version=VERSION,
    )


def _plans(view: View, target: float | None) -> dict[str, Plan]:
    """The figures of each section. Those that the results cannot fill drop out later."""
    lms = bool(view.having("msd_db", "emse_db"))
    learns = lms or bool(view.having("accuracy", "loss"))
    costs = ["round", "time_s", "energy_j"] if lms else ["round", "commits", "time_s"]
    keys = varied(view)
    sweep: Plan = {
        f"sweep-{slug(key)}": partial(figures.sweep_lines, view, key)
        for key in keys[: 1 if is_faceted(view) else _SWEEP_LINES]
    }
    if not is_faceted(view):
        sweep["sweep-map"] = partial(figures.sweep_map, view)
    if keys:
        sweep["normalised"] = partial(figures.normalised, [view])
    return {
        "Summary": {"differences": partial(figures.differences, view)},
        "Sweep": sweep,
        "Learning" if learns else "Progress": {
            f"curves-by-{x.partition('_')[0]}": partial(figures.curves, view, x) for x in costs
        },
        "Reaching a target": {"cost-to-target": partial(figures.cost_to_target, view, target)},
        "Sensing": {"adc-energy": partial(figures.adc_energy, view)},
        "Clients": {
            "client-spread": partial(figures.client_spread, view),
            "device-errors": partial(figures.device_errors, view),
        },
        "Device classes": {
            "classes": partial(figures.classes, view),
            "outcomes": partial(figures.outcomes, view),
        },
        "Wasted work": {"waste": partial(figures.waste, view)},
        "One round": {"timeline": partial(figures.timeline, view)},
    }


def _plates(plan: Plan, place: str, files: dict[str, bytes]) -> Iterator[Plate]:
    for name, draw in plan.items():
        try:
            sheet = draw()
        except NothingToDrawError:
            continue
        picture, pdf = sheet.picture(), io.BytesIO()
        sheet.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        files[f"{place}/{name}.pdf"] = pdf.getvalue()
        files[f"{place}/{name}.png"] = as_png(picture)
        tiles = [
            Tile(base64.b64encode(as_png(tile)).decode(), tile.size, description)
            for tile, description in zip(sheet.tiles(picture), sheet.descriptions(), strict=True)
        ]
        yield Plate(f"{place}/{name}", sheet.caption, sheet.keys, tiles)


def slug(name: str) -> str:
    """A part of a file's name that is safe on every system."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:60].strip("-") or "results"

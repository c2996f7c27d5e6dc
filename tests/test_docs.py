"""The docs' examples run, their links lead somewhere, and the reference is true to the schema.

A fenced block with a title is written to that file, a plain `python` block is executed, and each
line of an `sh` block is run. A page's blocks share one empty folder and one namespace.
"""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def name_of(page):
    return str(page.relative_to(ROOT))


def steps(page):
    """The page's examples, as lines of one Python program."""
    for language, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            yield f"__import__('pathlib').Path({title!r}).parent.mkdir(exist_ok=True)"
            yield f"__import__('pathlib').Path({title!r}).write_text({text!r}, encoding='utf-8')"
        elif language == "python":
            yield text
        elif language == "sh":
            yield f"__import__('subprocess').run(['bash', '-ec', {text!r}], check=True)"


@pytest.mark.parametrize("page", [page for page in PAGES if any(steps(page))], ids=name_of)
def test_the_examples_run(page, tmp_path):
    (tmp_path / "examples.py").write_text("\n".join(steps(page)), encoding="utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "examples.py"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def anchors(page):
    headings = re.findall(
        r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE
    )
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_reference_of_keys_is_what_the_schema_gives():
    script = runpy.run_path(str(ROOT / "docs/make_reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run its script"

import os
import shutil
import subprocess
import sys
import zipfile

from support import ROOT

SHIPPED = {"hetersim": "hetersim", "scenarios": "hetersim/scenarios", "traces": "hetersim/traces"}


def test_the_wheel_holds_every_file_and_runs_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in SHIPPED:
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("README.md", "pyproject.toml", "setup.cfg"):
        shutil.copy(ROOT / name, source)
    wanted = {
        f"{target}/{file.relative_to(source / folder).as_posix()}"
        for folder, target in SHIPPED.items()
        for file in (source / folder).rglob("*")
        if file.is_file()
    }

    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)  # the wheel is built from the sdist
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("hetersim/")} == wanted
        wheel.extractall(site)

    code = (
        "import hetersim, hetersim.traces\n"
        "small = {'rounds': 3, 'seeds': [0]}\n"
        "results = hetersim.run('replay-traces', small, timing_only=True, out='r')\n"
        "print(hetersim.__file__, hetersim.traces.__file__, results.rounds['round'].max())"
    )
    environment = os.environ | {"PYTHONPATH": str(site)}
    output = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True
    )
    package = site / "hetersim"
    assert output.split() == [
        str(package / "__init__.py"),
        str(package / "traces/__init__.py"),
        "3",
    ]
    assert (tmp_path / "r/report.html").exists()

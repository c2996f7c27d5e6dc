import os
import shutil
import subprocess
import sys

import numpy as np

from hetersim.jit import bound
from hetersim.learning.quantizer import grid_over

from support import ROOT


def test_editing_a_callee_in_another_file_recompiles_its_caller(tmp_path):
    package = tmp_path / "hetersim"
    (package / "files").mkdir(parents=True)
    (package / "__init__.py").touch()
    for name in ("jit.py", "files/cache.py"):
        shutil.copy(ROOT / "hetersim" / name, package / name)
    kernel = "from hetersim.jit import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"
    (package / "outer.py").write_text(kernel.format("from hetersim.inner import f", "g", "f()"))

    def answer(value):
        (package / "inner.py").write_text(kernel.format("", "f", value))
        code = "from hetersim.outer import g; print(g(), sum(g.stats.cache_hits.values()))"
        environment = os.environ | {"HETERSIM_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", code]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [answer(1), answer(1), answer(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_a_bound_kernel_follows_the_types_of_its_other_arguments():
    grid = bound(grid_over, 0.0, 1.0)
    for real in (np.float32, np.float64, np.float32):
        assert grid(2, np.zeros(1, real)).step == float(real(1 / 3))

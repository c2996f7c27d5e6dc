import os
import shutil
import subprocess
import sys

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

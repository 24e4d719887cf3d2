import importlib
import os
import subprocess
import sys

import numba
import pytest

from convsim.support import jit
from convsim.support.errors import ToolError

SOURCES = {
    "__init__": "",
    "constants": "SCALE = 10",
    "helper": """
from convsim.support.jit import jitable

@jitable
def offset(value):
    return value + 1
""",
    "main": """
import numba
import numpy as np
from convsim.support.jit import jit_for
from sample.constants import SCALE
from sample.helper import offset

@jit_for(numba.int64)
def compute(value):
    return np.full(2, offset(value) * SCALE)
""",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "源 code" / "sample"
    folder.mkdir(parents=True)
    for name, source in SOURCES.items():
        (folder / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(folder.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("CONVSIM_CACHE", str(tmp_path / "cache"))
    return folder


def run():
    """Import the package anew. Returns its result, and whether that came from the cache."""
    try:
        compute = importlib.import_module("sample.main").compute
        return compute(1)[0], bool(compute.stats.cache_hits)
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "sample"]:
            del sys.modules[name]


def test_the_second_run_loads_and_nothing_is_written_beside_the_source(package):
    assert [run(), run()] == [(20, False), (20, True)]
    assert len(list(package.iterdir())) == len(SOURCES)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:],
    ],
    ids=["empty", "truncated", "one bit"],
)
def test_a_damaged_file_is_rebuilt(package, tmp_path, damage):
    run()
    (file,) = (tmp_path / "cache" / "jit").rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert [run(), run()] == [(20, False), (20, True)]


@pytest.mark.parametrize(
    ("name", "old", "new", "result"),
    [
        ("main", "* SCALE", "+ SCALE", 12),
        ("helper", "+ 1", "+ 2", 30),
        ("constants", "10", "11", 22),
    ],
)
def test_an_edit_to_any_module_used_is_seen(package, name, old, new, result):
    run()
    (package / f"{name}.py").write_text(SOURCES[name].replace(old, new))
    assert run() == (result, False)


def test_a_cache_that_cannot_be_made_only_costs_time(package, tmp_path):
    (tmp_path / "cache").write_text("a file, where a folder is needed")
    assert [run(), run()] == [(20, False), (20, False)]


def test_a_full_disk_only_costs_time(package, monkeypatch):
    def fill_disk(path, data):
        path.write_text("part")
        raise OSError("No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr("pathlib.Path.write_bytes", fill_disk)
        assert run() == (20, False)
    assert [run(), run()] == [(20, False), (20, True)]


def test_two_runs_at_once_leave_code_that_a_third_loads(package):
    code = "from sample.main import compute as f; print(f(1)[0], len(f.stats.cache_hits))"
    environment = os.environ | {"PYTHONPATH": str(package.parent)}

    def start():
        command = [sys.executable, "-c", code]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    assert [process.communicate()[0].split()[0] for process in [start(), start()]] == ["20", "20"]
    assert start().communicate()[0].split() == ["20", "1"]


def test_every_kernel_of_ours_is_loaded_by_the_next_process():
    code = """
import gc, importlib, pathlib, numba, convsim
root = pathlib.Path(convsim.__file__).parent
for path in root.rglob("*.py"):
    if "@jit_for(" in path.read_text():
        importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
kernels = [each for each in gc.get_objects() if isinstance(each, numba.core.dispatcher.Dispatcher)]
stats = [each.stats for each in kernels if each.__module__.startswith("convsim")]
print(sum(len(each.cache_hits) for each in stats), sum(len(each.cache_misses) for each in stats))
"""
    _, second = (subprocess.check_output([sys.executable, "-c", code]) for _ in range(2))
    hits, misses = map(int, second.split())
    assert hits >= 4
    assert misses == 0


def test_disabled_compilation_is_explained(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    with pytest.raises(ToolError, match="NUMBA_DISABLE_JIT is set"):
        jit.jit_for()(lambda: None)

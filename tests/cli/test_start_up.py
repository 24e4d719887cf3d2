"""Small jobs, and passing runs of stored vectors, do not wait for Numba."""

import subprocess
import sys

import pytest

from convsim import Layer, conv
from convsim.vectors import generate_case, read_cases, write_cases

RUN = """
import sys
from convsim.cli.app import execute
assert execute(sys.argv[1:]) == 0
assert "numba" not in sys.modules
"""


def run_without_numba(*arguments):
    done = subprocess.run([sys.executable, "-c", RUN, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.tools
@pytest.mark.parametrize("command", ["csim", "cosim"])
def test_a_passing_run_loads_no_numba(command, tmp_path):
    # With so few cases, cosim's checks make small calls of their own.
    write_cases([generate_case("one", Layer(chin=2, hin=2, win=2, chout=2))], tmp_path / "set")
    run_without_numba(command, tmp_path / "set")


def test_the_default_suite_loads_no_numba_and_equals_the_kernel(tmp_path):
    run_without_numba("golden", "-o", tmp_path / "set")
    for case in read_cases(tmp_path / "set"):
        out = conv(case.layer, case.feature_in, case.weights, case.out_before.copy())
        assert (out == case.expected).all(), case.name

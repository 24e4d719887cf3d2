"""No command replaces one of its inputs, or any file but an earlier output of the same kind."""

import shutil
from pathlib import Path

import pytest

import convsim
import convsim_hls
import convsim_rtl
from convsim.cli._guarded import guarded
from convsim.support.files import read_text, write_text
from convsim.support.guard import OverwriteError

LAYER = convsim.Layer(chin=3, hin=4, win=5, chout=2)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    convsim.write_cases([convsim.generate_case("a", LAYER)], "set")
    Path("layers.csv").write_text("name,chin,hin,win,chout\na,3,4,5,2\n")
    Path("link.csv").hardlink_to("layers.csv")
    Path("dumps").mkdir()
    shutil.copy("set/a/expected.bin", "dumps/a.bin")
    shutil.copy("set/a/expected.bin", "dumps/left_out.bin")
    shutil.copytree(Path(convsim_rtl.__file__).with_name("reference"), "rtl")
    Path("src").mkdir()
    shutil.copy(Path(convsim_hls.__file__).with_name("cpp") / "conv.h", "src")
    Path("src/conv.cpp").write_text('#include "conv.h"\n#include "table.txt"\nvoid Conv() {}\n')
    Path("src/table.txt").write_text("// included\n")
    Path("notes.txt").write_text("mine\n")
    Path("other.xml").write_text('<?xml version="1.0"?><testsuites><testcase classname="x"/>')
    Path("timings.csv").write_text("name,chin,hin,win,chout,cycles,seconds\na,3,4,5,2,9,1\n")
    shutil.copy(Path(__file__).parents[2] / "examples/shapes/pictures/cross.png", "photo.png")
    Path("ip.py").write_text("import convsim\nclass Mine(convsim.Layer): pass\n")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "latency layers.csv --csv ./dumps/../layers.csv",
        "sweep layers.csv --csv link.csv",
        "check set dumps --junit dumps/a.bin",
        "check set dumps --junit set/a/case.json",
        "check set dumps --junit dumps/left_out.bin",
        "check set/a dumps/a.bin --junit set/a/weights.bin",
        "check set dumps --ip ip.py --junit ip.py",
        "golden --input set/a/feature_in.bin --weights set/a/weights.bin --chin 3 --hin 4 --win 5 "
        "--chout 2 --name a -o set",
        "csim set --source src --junit src/conv.cpp",
        "csim set --source src --junit src/conv.h",
        pytest.param("csim set --source src --junit src/table.txt", marks=pytest.mark.tools),
        "cosim set --rtl rtl --junit rtl/Conv.v",
        "cosim set --rtl rtl --waves-file rtl/Conv_loops.v",
        pytest.param("cosim set --waves-file set/a/expected.bin", marks=pytest.mark.tools),
        "calibrate --rtl rtl -o rtl/Conv.v",
        "check set/a dumps/a.bin --junit notes.txt",
        "latency lenet5 --csv layers.csv",
        "latency lenet5 --csv timings.csv",
        "latency lenet5 --csv set/a/case.json",
        "cosim set --save-cycles set/a/registers.hex",
        "calibrate --timings timings.csv -o notes.txt",
    ],
)
def test_an_input_or_a_file_of_the_user_s_is_refused_before_the_work(cli, command):
    before = contents()
    outcome = cli(*command.split())
    assert (outcome.status, "passed" in outcome.out) == (2, False)
    assert "will not be overwritten" in outcome.err or "is in the way" in outcome.err
    assert contents() == before


@pytest.mark.parametrize(
    "command",
    [
        "check set dumps --junit dumps/report.xml",
        "check set/a dumps/a.bin --junit other.xml",
        "check set/a dumps/a.bin --plot photo.png",
        "golden layers.csv -o made",
        *(f"check set/a dumps/a.bin --plot map.{suffix}" for suffix in ("png", "svg", "pdf")),
        "latency layers.csv --csv figures.csv",
        "sweep --vary chin=1:3 --csv figures.csv",
        "board script.py --csv calls.csv",
        pytest.param("cosim set --save-cycles c.json --waves-file w.fst", marks=pytest.mark.tools),
    ],
)
def test_an_earlier_output_is_replaced(cli, command):
    Path("script.py").write_text("import pynq\n")
    for _ in range(2):
        outcome = cli(*command.split())
        assert outcome.status == 0, outcome.err


def test_a_network_its_results_and_a_core_file_replace_earlier_ones(cli):
    shapes = Path(__file__).parents[2] / "examples/shapes"
    samples = shapes / "calibration.npy"
    for _ in range(2):
        assert (
            cli("compile", shapes / "shapes.onnx", "--calibration", samples, "-o", "n").status == 0
        )
        for name in ("out.npy", "out.npz"):
            assert cli("run", "n", shapes / "pictures/cross.png", "-o", name).status == 0
        guarded(lambda output: convsim.write_core(convsim.Core(), output))(output=Path("core.json"))


def test_only_an_empty_file_or_the_same_kind_of_output_is_replaced(cli):
    Path("out").touch()
    assert cli("latency", "layers.csv", "--csv", "out").status == 0
    before = contents()
    outcome = cli("check", "set", "dumps", "--junit", "out")
    assert (outcome.status, contents()) == (2, before)
    assert "out is a table of figures" in outcome.err


def test_a_vector_set_keeps_the_files_that_the_command_read():
    @guarded
    def command():
        convsim.write_cases(convsim.read_cases("set"), "set")

    with pytest.raises(OverwriteError):
        command()


def test_a_new_command_is_guarded_with_no_code_of_its_own():
    @guarded
    def command(report):
        write_text(report, read_text(Path("src/table.txt")).upper())

    before = contents()
    with pytest.raises(OverwriteError):
        command(report=Path("src/table.txt"))
    assert contents() == before

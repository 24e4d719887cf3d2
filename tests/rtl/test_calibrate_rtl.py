"""convsim calibrate --rtl, on changed copies of the reference RTL."""

from dataclasses import asdict, replace

import pytest

from convsim.timing import Core, estimate, read_core, write_core
from convsim.vectors import generate_case
from convsim_rtl import FixedMemory, RtlDevice, find_design
from convsim_rtl.design import REFERENCE_FOLDER
from rtl.edited_reference import edited_reference
from rtl.lookalikes import plain, rewrite
from unseen import unseen_runs

pytestmark = pytest.mark.tools

# Pauses at the end of each row, as a build does whose outer loops were not flattened.
SLOW_ROWS = (
    "WRITE_OUT: if (written) state <= last_output ? DONE : FEATURE;",
    "WRITE_OUT: if (written) begin\n"
    "  state <= last_output ? DONE : FEATURE;\n"
    "  pause <= Conv.loops.end_of_row && !last_output ? 3 : 0;\n"
    "end",
)


def test_the_reference_gets_the_measured_constants(cli, tmp_path):
    output = tmp_path / "my core 核.json"
    outcome = cli("calibrate", "--rtl", REFERENCE_FOLDER, "--sim", "icarus", "-o", output)
    assert outcome.status == 0
    assert "Exact on all 9 layers that were not fitted" in outcome.out
    assert read_core(output) == replace(Core(), calibrated=True)


@pytest.mark.parametrize(
    "settings",
    [
        "K=4 II=3 DEPTH=17 OUTPUT_OVERHEAD=26 CALL_OVERHEAD=41 CONSUME_SLOTS=11 READ_ADAPTER=5 "
        "WRITE_ADAPTER=2",
        "K=16 DEPTH=75 OUTPUT_OVERHEAD=80 CONSUME_SLOTS=71 READ_ADAPTER=14 WRITE_ADAPTER=9",
    ],
    ids=["another II", "a deep pipeline"],
)
def test_changed_timing_is_predicted_on_50_unseen_runs(cli, tmp_path, settings):
    rtl = edited_reference(tmp_path / "rtl", **dict(item.split("=") for item in settings.split()))
    outcome = cli("calibrate", "--rtl", rtl, "-o", tmp_path / "core.json", "--json")
    assert (outcome.status, outcome.json["passed"]) == (0, True)
    core = read_core(tmp_path / "core.json")
    assert outcome.json["core"] == asdict(core)

    memories = {
        generate_case(f"unseen_{number}", layer): memory
        for number, (layer, memory) in enumerate(unseen_runs(50, core.lanes))
    }
    device = RtlDevice(find_design(rtl), None, lambda case: FixedMemory(**asdict(memories[case])))
    measured = {result.case: result.cycles for result in device.run(list(memories))}
    assert measured == {case: estimate(case.layer, m, core).cycles for case, m in memories.items()}
    assert measured != {case: estimate(case.layer, m).cycles for case, m in memories.items()}


def test_a_build_with_another_law_gives_residuals_and_no_file(cli, tmp_path):
    rtl, output = edited_reference(tmp_path / "rtl", SLOW_ROWS), tmp_path / "core.json"
    arguments = ("calibrate", "--rtl", rtl, "--sim", "icarus", "-o", output)
    outcome = cli(*arguments)
    assert outcome.status == 1
    assert "residual" in outcome.out
    assert "does not follow the cycle law" in outcome.out
    assert "latency LAYERS --rtl" in outcome.out
    assert not output.exists()

    write_core(earlier := Core(depth=14), output)
    outcome = cli(*arguments, "--json")
    assert (outcome.status, outcome.json["passed"], outcome.json["core"]) == (1, False, None)
    assert any(case["residual"] for case in outcome.json["cases"] if case["role"] == "check")
    assert read_core(output) == earlier


def test_another_arithmetic_is_calibrated(cli, tmp_path):
    rtl = edited_reference(tmp_path / "rtl", ("relu  <= arg_relu", "relu <= 0"))
    outcome = cli("calibrate", "--rtl", rtl, "--sim", "icarus", "-o", tmp_path / "core.json")
    assert outcome.status == 0
    assert "not those of the stock arithmetic" in outcome.err
    assert read_core(tmp_path / "core.json") == replace(Core(), calibrated=True)


def test_a_broken_build_is_diagnosed_and_not_calibrated(cli, tmp_path):
    edit, message = ("rready = 1'b1", "rready = 1'b0"), "hang: waiting on R"
    rtl, output = edited_reference(tmp_path / "rtl", edit), tmp_path / "core.json"
    outcome = cli("calibrate", "--rtl", rtl, "--sim", "icarus", "-o", output)
    assert outcome.status == 1
    assert message in outcome.out
    assert not output.exists()


def test_bad_input_is_refused(cli, tmp_path):
    rtl, silent = plain(tmp_path / "rtl"), plain(tmp_path / "silent")
    rewrite(silent / "Conv.v", r"\binterrupt\b", "unused_pin")
    for options, message in [
        (("--rtl", silent, "-o", tmp_path / "core.json"), "has no interrupt port"),
        (("--rtl", tmp_path / "absent", "-o", tmp_path / "core.json"), "absent"),
        (("--rtl", rtl, "-o", tmp_path / "core.json", "--sim", "xsim"), "'xsim'"),
        (("--rtl", rtl, "-o", rtl / "Conv.v"), "Conv.v"),
    ]:
        outcome = cli("calibrate", *options)
        assert outcome.status == 2
        assert message in outcome.err

import json
import shlex
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from convsim.cli._cosim_plan import SHORT_CASE_CYCLES
from convsim.core.arithmetic import Arithmetic
from convsim.cores.conv.layer import Layer
from convsim.timing import Core, Memory, estimate, write_core
from convsim.vectors import default_suite, generate_case, make_case, write_cases
from convsim_rtl.references import reference_pool
from convsim_rtl.simulators import SIMULATORS
from rtl import lookalikes
from rtl.edited_reference import edited_reference

pytestmark = pytest.mark.tools

LAYER = Layer(chin=9, hin=2, win=3, chout=2)
SAVED_CYCLES = Path(__file__).parents[1] / "data/formats/cycles-v1.json"
ICARUS = ("--sim", "icarus", "--no-checks")


@pytest.fixture
def vectors(tmp_path):
    layers = {
        "relu": LAYER,
        "so it's 卷积": replace(LAYER, relu=False),
        "tall": replace(LAYER, hin=5),
    }
    write_cases((generate_case(*item) for item in layers.items()), tmp_path / "我的 vectors")
    return tmp_path / "我的 vectors"


def names(outcome):
    return [case["name"] for case in outcome.json["cases"]]


def test_the_default_suite_and_every_check_pass_on_the_reference(cli):
    outcome = cli("cosim", "--json")
    assert (outcome.status, outcome.json["simulator"]) == (0, "verilator")
    assert names(outcome) == [case.name for case in default_suite()]
    for case in outcome.json["cases"]:
        assert case["passed"]
        assert case["seconds"] > 0
        assert case["cycles"] == case["predicted_cycles"]
    assert {check["name"]: check["passed"] for check in outcome.json["checks"]} == dict.fromkeys(
        (
            "awkward memory",
            "read-back",
            "polling",
            "interrupts",
            "auto-restart",
            "reset",
            "X and Z",
        ),
        True,
    )


@pytest.mark.parametrize("memory", ["random", "awkward"])
def test_other_memories_give_cycles_but_no_prediction(memory, cli, vectors):
    outcome = cli("cosim", vectors, "--memory", memory, "--no-checks", "--json")
    assert (outcome.status, outcome.json["checks"]) == (0, [])
    assert outcome.json["cases"][0]["cycles"] > estimate(LAYER).cycles
    assert "predicted_cycles" not in outcome.json["cases"][0]


def test_icarus_says_which_default_cases_it_leaves_out(cli):
    outcome = cli("cosim", *ICARUS, "--shard", "9/9", "--json")
    long = [c.name for c in default_suite() if estimate(c.layer).cycles > SHORT_CASE_CYCLES]
    assert (outcome.status, outcome.json["left_out"]) == (0, long)
    assert f"{len(long)} cases of over 20,000 cycles are left out" in outcome.json["notes"][0]
    assert outcome.json["complete"] is False


def test_a_run_that_leaves_cases_out_does_not_read_as_a_full_pass(cli, vectors, tmp_path):
    run = ("cosim", vectors, *ICARUS, "--junit", tmp_path / "junit.xml")
    last = cli(*run, "--max-cycles", 2000).out.splitlines()[-1]
    assert last == "2 passed, 0 failed, 1 NOT RUN: this is not a full pass"
    skipped = ElementTree.parse(tmp_path / "junit.xml").findall(".//testcase[skipped]")
    assert [case.get("name") for case in skipped] == ["tall"]
    assert cli(*run, "--json").json["complete"] is True


@pytest.mark.parametrize("poll", [[], ["--poll"]])
def test_latencies_reach_the_memory_and_the_prediction(poll, cli, vectors):
    outcome = cli("cosim", vectors, "--read-latency", 20, "--write-latency", 9, *poll)
    (row,) = [line for line in outcome.out.splitlines() if line.startswith("relu")]
    assert outcome.status == 0
    assert row.split()[-3:-1] == [f"{estimate(LAYER, Memory(20, 9)).cycles:,}"] * 2


def test_the_users_build_sets_k_and_its_copy_is_printed(cli, tmp_path):
    lookalikes.vitis(tmp_path / "solution1/syn/verilog")
    lookalikes.vitis(tmp_path / "solution1/sim/verilog", lanes=2)
    outcome = cli("cosim", "--rtl", tmp_path, *ICARUS, "--case", "single_output")
    assert outcome.status == 0
    assert f"conv in {tmp_path}/solution1/syn/verilog, K = 4" in outcome.out
    assert "sim/verilog differs" in outcome.out


def test_the_reference_follows_each_cases_k(cli, tmp_path):
    write_cases((generate_case(f"k{k}", replace(LAYER, lanes=k)) for k in (4, 16)), tmp_path)
    assert "2 passed, 0 failed" in cli("cosim", tmp_path, *ICARUS).out


def test_other_cycles_fail_only_on_the_reference_or_with_a_core_file(cli, vectors, tmp_path):
    slower = ("--rtl", edited_reference(tmp_path / "rtl", CALL_OVERHEAD=26))
    stock, fitted = tmp_path / "stock.json", tmp_path / "fitted.json"
    write_core(Core(), stock)
    write_core(Core(call_overhead=26), fitted)
    run = ("cosim", vectors, *ICARUS, "--case", "relu")
    assert cli(*run, *slower).status == cli(*run, *slower, "--core", fitted).status == 0
    assert "this build has its own timing" in cli(*run, *slower).out
    for outcome, sign in (
        (cli(*run, *slower, "--core", stock), "+"),
        (cli(*run, "--core", fitted), "-"),
    ):
        assert outcome.status == 1
        assert f"were predicted ({sign}3)" in outcome.out


def test_a_failure_that_needs_an_earlier_case_is_repeated_with_it(cli, vectors, tmp_path):
    sticky = ("relu  <= arg_relu", "relu <= arg_relu || relu === 1'b1")
    rtl, junit = edited_reference(tmp_path / "my rtl", sticky), tmp_path / "junit.xml"
    outcome = cli("cosim", vectors, "--rtl", rtl, *ICARUS, "--memory", "random", "--junit", junit)
    assert outcome.status == 1
    assert "2 passed, 1 failed" in outcome.out
    assert len(ElementTree.parse(junit).findall(".//failure")) == 1
    report, _, rest = outcome.out.partition("FAIL so it's 卷积\n")[2].partition("repeat with: ")
    assert "first wrong write: cycle " in report
    again = cli(*shlex.split(rest.splitlines()[0])[1:])
    assert report in again.out
    assert "1 passed, 1 failed" in again.out


def test_shards_cover_every_case_once(cli, vectors):
    shards = [names(cli("cosim", vectors, *ICARUS, "--shard", f"{i}/2", "--json")) for i in (1, 2)]
    assert shards == [["tall"], ["relu", "so it's 卷积"]]


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_waves(simulator, cli, vectors, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        "waves: cosim.fst"
        in cli("cosim", vectors, "--sim", simulator, "--waves", "--no-checks").out
    )
    short = tmp_path / "波形 one/one.fst"
    assert (
        cli(
            "cosim", vectors / "relu", "--sim", simulator, "--waves-file", short, "--no-checks"
        ).status
        == 0
    )
    assert 1000 < short.stat().st_size < (tmp_path / "cosim.fst").stat().st_size


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--shard", "0/2"], "I from 1 to N"),
        (["--shard", "half"], "I from 1 to N"),
        (["--shard", "4/9"], "would check nothing"),
        (["--max-cycles", 5], "every case is predicted to be longer"),
        (["--memory", "random", "--read-latency", 3], "need --memory fixed"),
        (["--read-latency", 0], "read_latency is 0"),
        (["--source", "."], "--source needs --rtl"),
        (["--tolerance", 5], "needs --against"),
        (["--against", __file__], "is not a file from cosim --save-cycles"),
        (["--rtl", "absent"], "absent does not exist"),
        (["--waves-file", "."], "is a folder"),
    ],
)
def test_bad_input(arguments, message, cli, vectors):
    outcome = cli("cosim", vectors, *arguments, "--json")
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize(
    "arithmetic",
    [
        Arithmetic(rounding="half_up", unused_lanes="zero"),
        Arithmetic(rounding="half_even", accumulator_bits=24),
        Arithmetic(rounding="half_away", accumulator_bits=64),
        Arithmetic(rounding="toward_zero", accumulator_bits=32),
    ],
    ids=lambda arithmetic: arithmetic.rounding,
)
def test_the_reference_follows_the_vectors_arithmetic(arithmetic, cli, tmp_path):
    suite = default_suite(arithmetic=arithmetic)
    cases = [case for case in suite if case.layer.steps() < 300]
    stock = [make_case("", c.layer, c.feature_in, c.weights, c.out_before) for c in cases]
    differing = [c for c, s in zip(cases, stock, strict=True) if (c.expected != s.expected).any()]
    write_cases(differing[:12], tmp_path)
    outcome = cli("cosim", tmp_path, *ICARUS, "--json")
    assert (outcome.status, len(names(outcome)) > 2) == (0, True)


def test_the_pool_has_its_own_reference_and_is_recognised_by_its_arguments(cli):
    rtl = reference_pool().folder
    for options in (("--ip", "pool"), ("--rtl", rtl)):
        outcome = cli("cosim", *options, *ICARUS, "--case", "negative_*", "--json")
        assert (outcome.status, outcome.json["top"]) == (0, "pool")


def test_a_failed_check_fails_the_run_and_its_command_repeats_it(cli, vectors, tmp_path):
    rtl = edited_reference(tmp_path / "rtl", ("if (wready) wvalid", "wvalid"))
    outcome = cli("cosim", vectors, "--rtl", rtl, "--sim", "icarus", "--json")
    assert (outcome.status, outcome.json["failed"]) == (1, 0)
    check = outcome.json["checks"][0]
    assert (check["name"], check["passed"]) == ("awkward memory", False)
    again = cli(*shlex.split(check["repeat"])[1:])
    assert (again.status, "WVALID fell before WREADY" in again.out) == (1, True)


def test_saved_cycles_fail_a_build_that_is_slower_than_the_tolerance(cli, vectors, tmp_path):
    saved, junit = tmp_path / "cycles.json", tmp_path / "junit.xml"
    run = ("cosim", vectors, *ICARUS, "--case", "relu")
    assert cli(*run, "--save-cycles", saved).status == 0
    assert json.loads(saved.read_text()) == json.loads(SAVED_CYCLES.read_text())
    slower = ("--rtl", edited_reference(tmp_path / "rtl", CALL_OVERHEAD=43), "--against", saved)
    outcome = cli(*run, *slower, "--tolerance", 1.7, "--junit", junit)
    assert (outcome.status, "relu: 1,137 to 1,157 (+1.76%)" in outcome.out) == (1, True)
    assert ElementTree.parse(junit).find(".//property[@name='cycles']").get("value") == "1157"
    assert cli(*run, *slower, "--tolerance", 1.8).status == 0
    assert cli(*run, "--against", SAVED_CYCLES).status == 0
    for options, message in (
        (("--case", "relu", "--read-latency", 2), "saved under"),
        (("--case", "tall"), "none of this run's cases"),
    ):
        outcome = cli("cosim", vectors, "--against", saved, *options)
        assert (outcome.status, message in outcome.err) == (2, True)


def test_a_failing_run_saves_no_cycles(cli, vectors, tmp_path):
    rtl = edited_reference(tmp_path / "rtl", ("relu  <= arg_relu", "relu <= 0"))
    saved = tmp_path / "cycles.json"
    assert cli("cosim", vectors / "relu", *ICARUS, "--rtl", rtl, "--save-cycles", saved).status == 1
    assert not saved.exists()


def test_a_refused_design_is_in_the_junit_report(cli, tmp_path):
    assert cli("cosim", "--rtl", tmp_path, "--junit", tmp_path / "junit.xml").status == 2
    failure = ElementTree.parse(tmp_path / "junit.xml").find(".//failure")
    assert "holds no Verilog" in failure.get("message")

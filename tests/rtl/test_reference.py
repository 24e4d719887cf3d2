"""The reference RTL against the measured build, the golden model and the cycle law."""

import csv
import os
from dataclasses import asdict
from pathlib import Path

import pytest
from cocotb_tools.runner import get_results, get_runner

from convsim.cores.conv.geometry import SIZE_FIELDS
from convsim.cores.conv.layer import Layer
from convsim.timing import Core, estimate
from convsim.timing.fit_build import check_experiments
from convsim.vectors import default_suite, generate_case, judge
from convsim_rtl import FixedMemory, RandomMemory, RtlDevice, reference_design
from convsim_rtl.simulators import find_tool

pytestmark = pytest.mark.tools

MEASURED = Path(__file__).parents[1] / "data/measured/cycles.csv"


def passing_results(device, cases):
    results = list(device.run(cases))
    assert len(results) == len(cases)
    assert {r.case.name: lines for r in results if (lines := judge(r).lines())} == {}
    return results


def test_every_measured_run_takes_the_same_cycles_reads_and_writes():
    memories, measured = {}, {}
    for number, row in enumerate(csv.DictReader(MEASURED.read_text().splitlines())):
        layer = Layer(mode=row["mode"], **{field: int(row[field]) for field in SIZE_FIELDS})
        case = generate_case(f"row_{number}", layer)
        memories[case] = FixedMemory(int(row["read_latency"]), int(row["write_latency"]))
        measured[case.name] = (int(row["cycles"]), int(row["reads"]), int(row["writes"]))
    device = RtlDevice(reference_design(), "verilator", memories.get)
    results = passing_results(device, list(memories))
    assert len(results) == 439
    assert {r.case.name: (r.cycles, r.reads, r.writes) for r in results} == measured


@pytest.mark.parametrize("lanes", [4, 8, 16])
def test_the_shorter_default_cases_pass_under_fixed_and_random_memory(lanes):
    design = reference_design(lanes)
    cases = [case for case in default_suite(lanes) if case.layer.steps() < 50_000]
    for result in passing_results(RtlDevice(design, "verilator"), cases):
        assert result.cycles == estimate(result.case.layer).cycles
    passing_results(RtlDevice(design, "verilator", RandomMemory(lanes)), cases)


# Between them, these reach the edge of every parameter's range.
CORES = [
    Core(lanes=1, consume_slots=1, depth=1, output_overhead=6, read_adapter=2, write_adapter=0),
    Core(lanes=2, ii=3, consume_slots=13, read_adapter=3, call_overhead=1),
    Core(lanes=32, ii=5, consume_slots=4, depth=8, output_overhead=5, write_adapter=1),
    Core(lanes=64, consume_slots=32, depth=69, output_overhead=0, read_adapter=20),
]


@pytest.mark.parametrize("core", CORES, ids=lambda core: f"K={core.lanes}")
def test_other_parameters_follow_the_law_with_no_x_in_icarus(core):
    constants = {name.upper(): value for name, value in asdict(core).items()}
    for not_a_parameter in ("LANES", "PORT_OVERHEAD", "CALIBRATED"):
        del constants[not_a_parameter]
    design = reference_design(core.lanes, **constants)
    memories = {generate_case(t.name, t.layer): t.memory for t in check_experiments(core.lanes)}
    fixed = RtlDevice(design, "icarus", lambda case: FixedMemory(**asdict(memories[case])), jobs=1)
    for result in passing_results(fixed, list(memories)):
        assert result.cycles == estimate(result.case.layer, memories[result.case], core).cycles
    passing_results(RtlDevice(design, "icarus", RandomMemory(), jobs=1), list(memories)[:2])


def test_the_control_registers(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{find_tool('iverilog').parent}", prepend=os.pathsep)
    monkeypatch.syspath_prepend(Path(__file__).parent)
    design, runner = reference_design(), get_runner("icarus")
    runner.build(sources=design.files, hdl_toplevel=design.top, build_dir=tmp_path)
    tests, failures = get_results(runner.test("control_bench", design.top))
    assert (tests, failures) == (8, 0)

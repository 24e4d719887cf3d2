import re
from dataclasses import replace

import psutil
import pytest

from convsim.cores.conv.layer import Layer
from convsim.support.cache import cache_root
from convsim.support.errors import InputError
from convsim.timing import Memory, estimate
from convsim.vectors import generate_case, judge
from convsim_rtl import FixedMemory, RandomMemory, RtlDevice, find_design, reference_design
from convsim_rtl.compilers import BenchBuild
from convsim_rtl.image import memory_words
from convsim_rtl.simulators import SIMULATORS
from convsim_rtl.workload import rough_cycles, share_out
from rtl import lookalikes
from rtl.lookalikes import REGISTER_FILE, add_to_top, plain, rewrite

LAYER = Layer(chin=9, hin=2, win=3, chout=2)
tools = pytest.mark.tools
each_simulator = pytest.mark.parametrize("simulator", SIMULATORS)

# Each of these happens only in a call with its own value of Sy.
MISDEEDS = """
  reg spinning = 0;
  always @(posedge ap_clk)
    if (m_axi_gmem_WVALID)
      case (sy)
        11: $finish;
        12: $fatal(1, "my own words");
        13: $stop;
        14: while (sy == 14) begin spinning = !spinning; $fflush; end
`ifdef VERILATOR
        15: $c("__builtin_trap();");
`endif
      endcase
"""


def case(name="case", **fields):
    return generate_case(name, replace(LAYER, **fields))


def reports(device, cases):
    verdicts = {result.case: judge(result) for result in device.run(cases)}
    assert all(verdict.passed == (not verdict.lines()) for verdict in verdicts.values())
    return ["\n".join(verdicts[case].lines()) for case in cases]


@tools
@each_simulator
def test_a_vitis_build_in_an_awkward_place(simulator, tmp_path, monkeypatch):
    folder = lookalikes.as_saved_on_chinese_windows(lookalikes.vitis(tmp_path / "卷积 $(x), v2"))
    (folder / "Conv_loops.v").rename(folder / "循环 (new).v")
    # Verilator's run-time library takes longer to compile than any design, so it is shared.
    library, cache = cache_root() / "verilator-library", tmp_path / "缓存 cache"
    for path in (library, cache):
        path.mkdir(parents=True, exist_ok=True)
    (cache / library.name).symlink_to(library)
    monkeypatch.setenv("CONVSIM_CACHE", str(cache))
    cases = [case(f"case{number}", lanes=4, chout=number) for number in (1, 5, 2)]
    for result in RtlDevice(find_design(folder), simulator, FixedMemory(7, 3)).run(cases):
        assert judge(result).lines() == []
        assert result.cycles == estimate(result.case.layer, Memory(7, 3)).cycles


@tools
@each_simulator
@pytest.mark.parametrize("lanes", [1, 64])
def test_the_narrowest_and_widest_bus(simulator, lanes):
    device = RtlDevice(reference_design(lanes), simulator, RandomMemory(3))
    assert reports(device, [case(lanes=lanes)]) == [""]


@tools
def test_random_timing_depends_on_seed_and_name_alone():
    cases = [case(f"case{number}") for number in range(3)]

    def cycles(simulator, seed, cases):
        device = RtlDevice(reference_design(), simulator, RandomMemory(seed), jobs=1)
        return [result.cycles for result in device.run(cases)]

    first = cycles("verilator", 1, cases)
    assert min(first) > estimate(LAYER).cycles
    assert cycles("icarus", 1, cases[::-1]) == first[::-1]
    assert cycles("verilator", 2, cases) != first


@tools
def test_a_slow_memory_and_long_padding_are_no_hang():
    cases = [case("slow", hin=1, win=1), case("padded", hin=1, win=1, kx=255, ky=99)]
    device = RtlDevice(
        reference_design(),
        "verilator",
        lambda case: FixedMemory(50_000, 70_000) if case.name == "slow" else FixedMemory(),
    )
    assert reports(device, cases) == ["", ""]


@tools
def test_a_core_that_computes_in_silence_is_not_hung_until_its_patience_runs_out():
    small, large = case(kx=1, ky=1, hin=1, win=1), case(hin=4, win=4)
    device = RtlDevice(reference_design(CALL_OVERHEAD=25_000), "icarus")
    assert reports(device, [large]) == [""]
    assert "hang: waiting on AR: the first" in reports(device, [small])[0]
    assert reports(replace(device, patience=2), [small]) == [""]


@tools
@each_simulator
@pytest.mark.parametrize("options", [{}, {"memory": RandomMemory(), "poll": True}], ids=str)
def test_a_core_that_stands_still_is_reported_at_once_however_long_its_call(
    simulator, options, tmp_path
):
    rewrite(plain(tmp_path / "rtl") / "Conv_write_adapter.v", "bready = 1'b1", "bready = 1'b0")
    device = RtlDevice(find_design(tmp_path), simulator, **options)
    (report,) = reports(device, [case(hin=100, win=100, chout=64)])
    assert int(re.search(r"waiting on B.*\(cycle ([\d,]+)", report)[1].replace(",", "")) < 5000


@tools
def test_a_run_is_given_up_when_call_after_call_runs_away(tmp_path):
    rewrite(plain(tmp_path / "rtl") / "Conv_schedule.v", "done = state == DONE", "done = 0")
    cases = [case(f"c{number}", hin=1, win=1, kx=1, ky=1) for number in range(5)]
    results = list(RtlDevice(find_design(tmp_path), "icarus", jobs=1).run(cases))
    assert [(r.ran_away, r.cut_short) for r in results] == [(1, 0)] * 3 + [(0, 1)] * 2


@tools
def test_a_session_keeps_its_process_until_it_needs_more_memory():
    def simulators():
        return {child.pid for child in psutil.Process().children() if child.name() == "bench"}

    with RtlDevice(reference_design(), "verilator").session() as call:
        assert call(case()).is_right
        first = simulators()
        assert call(case(hin=5)).cycles == estimate(case(hin=5).layer).cycles
        assert simulators() == first != set()
        assert call(case(chin=8, hin=1100, win=1000, sx=250, sy=250)).is_right
    assert not simulators()


@tools
def test_a_narrow_port_and_the_counts_at_the_ports():
    memory = FixedMemory(6, 3, port_bits=32)
    (result,) = RtlDevice(reference_design(), "icarus", memory).run([case(mode="valid", hin=3)])
    assert result.cycles == estimate(result.case.layer, Memory(6, 3, port_bits=32)).cycles
    reading, writing, computing, buffers = result.activity
    assert reading + writing + computing == result.cycles
    assert writing == 2 * (1 + 3 + 3)  # the offer, the latency and the crossing
    assert reading > 4 * result.reads
    assert buffers["weights"] == (36, 36, 36 * 16, 0, 0, 0)
    assert buffers["feature_out"] == (2, 2, 32, 2, 2, 32)


@tools
@each_simulator
def test_a_design_that_ends_or_freezes_the_simulator_fails_only_that_case(simulator, tmp_path):
    design = find_design(add_to_top(plain(tmp_path / "rtl"), MISDEEDS))
    cases = [case(f"sy{sy}", sy=sy) for sy in (1, 11, 12, 13, 14, 15, 2)]
    first, finish, fatal, stop, frozen, crash, last = reports(
        RtlDevice(design, simulator, jobs=1), cases
    )
    assert first == last == ""
    assert all("the simulation ended during the call" in text for text in (finish, fatal, stop))
    assert "my own words" in fatal
    assert "Traceback" not in finish + fatal + stop
    assert "simulated time stands still" in frozen
    assert ("the simulator crashed" in crash) == (simulator == "verilator")


@tools
@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        ("assign awready = .*", "assign awready = 0;", "AXI-Lite AW: AWREADY stays low"),
        ("assign arready = .*", "assign arready = 0;", "AXI-Lite (AR: ARREADY|RVALID rose)"),
        (r"else if \(bready\) bvalid <= 1'b0;", "", "AXI-Lite BVALID rose before"),
        ("assign irq = .*", "assign irq = 0;", "ap_done is set, but the interrupt never rose"),
        ("assign irq = .*", "assign irq = 1;", "interrupt is already high"),
        ("assign irq = .*", "assign irq = 1'bz;", "interrupt is X or Z"),
        (r"status \^ wdata\[1:0\]", "status", "interrupt stays high"),
        ("auto_restart, 1'b1}", "auto_restart, 1'b0}", "interrupt rose, but ap_done is low"),
        ("done, idle,", "done, 1'b0,", "ap_idle stays low"),
    ],
)
def test_a_broken_register_block_fails_every_case(pattern, replacement, message, tmp_path):
    rewrite(plain(tmp_path / "rtl") / REGISTER_FILE, pattern, replacement)
    device = RtlDevice(find_design(tmp_path), "icarus")
    for report in reports(device, [case("one", hin=1), case("two", hin=1)]):
        assert re.search(message, report)


@tools
def test_a_core_that_stops_early_fails_though_the_buffer_was_right(tmp_path):
    rewrite(
        plain(tmp_path / "rtl") / "Conv.v",
        r"\.last_output\(last_output\),(?=\s*\.load)",
        ".last_output(1'b1),",
    )
    stops_early = case()
    stops_early = replace(stops_early, out_before=stops_early.expected)
    (report,) = reports(RtlDevice(find_design(tmp_path), "icarus"), [stops_early])
    assert "wrote only 1 of the output's 6 words" in report


@tools
def test_old_line_ends_and_upper_case_suffixes_make_no_difference(tmp_path):
    for path in list(plain(tmp_path / "rtl").iterdir()):
        path.write_bytes(path.read_text().replace("\n", "\r").encode("utf-8-sig"))
        path.rename(path.with_suffix(".V"))
    assert reports(RtlDevice(find_design(tmp_path), "icarus"), [case()]) == [""]


@tools
def test_a_design_without_an_interrupt_is_polled(tmp_path):
    rewrite(plain(tmp_path / "rtl") / "Conv.v", r"\binterrupt\b", "unused_pin")
    (result,) = RtlDevice(find_design(tmp_path), "icarus").run([case()])
    assert judge(result).passed
    assert result.cycles is None


@tools
@each_simulator
def test_a_compile_error_names_the_users_file(simulator, tmp_path):
    rewrite(plain(tmp_path / "my rtl") / "Conv_loops.v", "^endmodule", "Absent a();\nendmodule")
    with pytest.raises(InputError, match=r"(?s)my rtl/Conv_loops\.v:\d+.*Absent"):
        RtlDevice(find_design(tmp_path), simulator).run([case()])


@tools
def test_jobs_run_at_once_and_stopping_early_leaves_no_process():
    cases = [case("short"), *(case(f"long{number}", hin=300, win=300) for number in range(2))]
    before = psutil.Process().children(recursive=True)
    results = RtlDevice(reference_design(), "icarus", jobs=3).run(cases)
    assert next(results).case.name == "short"
    assert [child.name() for child in psutil.Process().children()].count("vvp") == 3
    results.close()
    assert psutil.Process().children(recursive=True) == before


@tools
def test_a_case_larger_than_the_smallest_memory():
    large = case(chin=8, hin=1100, win=1000, sx=250, sy=250)
    assert (
        memory_words(reference_design(), large.name, large.layer)
        > BenchBuild(design=reference_design()).capacity
    )
    assert reports(RtlDevice(reference_design(), "verilator"), [large]) == [""]


def test_cases_of_another_k_are_refused():
    with pytest.raises(InputError, match=r"case has K = 4, but the RTL has K = 8.*--lanes 8"):
        reference_design().check_fit([case(lanes=4)])


def test_shares_hold_every_case_once_in_order_with_like_work():
    cases = [case(str(height), hin=height) for height in range(1, 21)]
    shares = share_out(cases, 3)
    assert sorted((case for share in shares for case in share), key=cases.index) == cases
    assert all(share == sorted(share, key=cases.index) for share in shares)
    loads = [sum(rough_cycles(case.layer) for case in share) for share in shares]
    assert max(loads) < 1.1 * min(loads)
    assert len(share_out(cases, 99)) == len(cases)

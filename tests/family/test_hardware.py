"""The family's Verilog and C++ against the golden model, and its models against the Verilog."""

import os
from dataclasses import replace

import pytest

import convsim_hls
from convsim import Layer, Member, estimate, generate_case, judge
from convsim.support.process import run
from convsim.timing import estimate_resources
from convsim.timing.family.tiling import plan_tiles
from convsim_hls.family import write_cpp
from convsim_rtl import FixedMemory, RandomMemory, RtlDevice
from convsim_rtl.family import member_design, verilog_files, write_verilog
from convsim_rtl.family.synthesis import synthesise
from convsim_rtl.simulators import find_tool
from unseen import unseen_runs

pytestmark = pytest.mark.tools

# The buffers are so small that small layers need every kind of tile.
OVERLAPPED = Member(
    lanes=4, channels=12, weight_words=16, line_words=64, sum_words=16, burst=4, reads_in_flight=2
)
IN_TURN = Member(
    lanes=8, channels=2, weight_words=4, line_words=16, sum_words=8, burst=8, overlap=False
)
MEMBERS = pytest.mark.parametrize("member", [OVERLAPPED, IN_TURN], ids=["overlapped", "in_turn"])


def random_runs(member):
    """Each case with its memory."""
    runs = {}
    for number, (layer, memory) in enumerate(unseen_runs(100, member.lanes)):
        chout, win = 1 + number % (3 * member.channels), layer.win + number % 13
        case = generate_case(f"random_{number}", replace(layer, chout=chout, win=win))
        runs[case] = replace(memory, port_bits=(None, 32, 64)[number % 7 % 3])
    return runs


def passing(device, cases):
    results = list(device.run(list(cases)))
    assert len(results) == len(cases)
    assert {r.case.name: judge(r).lines() for r in results if not r.is_right} == {}
    return results


def test_the_random_layers_leave_a_part_tile_along_every_loop():
    split = set()
    for member in (OVERLAPPED, IN_TURN):
        for case in random_runs(member):
            layer = case.layer
            extents = layer.kx, layer.ky, layer.in_groups, layer.wout, layer.hout
            tiles = plan_tiles(layer, member)._asdict().items()
            split |= {name for (name, tile), n in zip(tiles, extents, strict=False) if n % tile}
    assert split == {"kx", "ky", "groups", "columns", "rows"}


@MEMBERS
def test_outputs_cycles_and_beats_are_exact_on_random_layers_and_memories(member):
    runs = random_runs(member)
    device = RtlDevice(member_design(member), "verilator", lambda c: FixedMemory(**vars(runs[c])))
    for result in passing(device, runs):
        expected = estimate(result.case.layer, runs[result.case], member)
        measured = result.cycles, result.reads, result.writes
        assert measured == (expected.cycles, expected.reads, expected.writes), expected
    passing(replace(device, memory=RandomMemory(1)), runs)


def test_no_undefined_value_reaches_the_bus():
    """Icarus has X, which unwritten buffer words and unused channels hold."""
    case = generate_case("ragged", Layer(chin=5, hin=3, win=4, chout=5, lanes=4))
    passing(RtlDevice(member_design(OVERLAPPED), "icarus", RandomMemory()), [case])


@MEMBERS
def test_the_cpp_is_exact_on_random_layers(member, tmp_path):
    write_cpp(member, tmp_path)
    passing(convsim_hls.CsimDevice(convsim_hls.find_design(tmp_path)), random_runs(member))


def test_yosys_finds_the_estimated_resources_and_short_paths():
    member = Member(lanes=4, channels=8, weight_words=1024, line_words=512, sum_words=1024)
    (dsps, block_rams, luts), logic_ns = synthesise(member)
    expected = estimate_resources(member)
    assert (dsps, block_rams) == (expected.dsps, expected.block_rams) == (32, 43)
    assert expected.luts == pytest.approx(luts, rel=0.1)
    assert logic_ns < 6  # leaves 4 ns of a 100 MHz cycle for routing


def elaborate(folder, tool, *options):
    write_verilog(Member(), folder)
    return run([find_tool(tool), *options, *verilog_files(Member())], cwd=folder)


@pytest.mark.parametrize("settings", ["", "K=1 CHANNELS=1 BURST=1 OVERLAP=0", "K=64 CHANNELS=4"])
def test_lint_is_clean(settings, tmp_path):
    options = (f"-G{setting}" for setting in settings.split())
    answer = elaborate(tmp_path, "verilator", "--lint-only", "-Wall", "--quiet", *options)
    assert (answer.returncode, answer.stdout) == (0, "")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("K", 12, "K_must_be"),
        ("CHANNELS", 12, "CHANNELS_must_divide_K"),
        ("LINE_WORDS", 1000, "each_buffer_must_hold"),
        ("BURST", 512, "BURST_must_be"),
        ("READS_IN_FLIGHT", 0, "READS_IN_FLIGHT_must_be"),
        ("OVERLAP", 2, "OVERLAP_must_be"),
    ],
)
def test_a_parameter_that_cannot_be_built_stops_elaboration(name, value, message, tmp_path):
    answer = elaborate(tmp_path, "iverilog", "-g2005", "-o", os.devnull, f"-PConv.{name}={value}")
    assert answer.returncode != 0
    assert message in answer.stdout

import itertools
import shlex
from dataclasses import replace

import pytest

from convsim import InputError, Layer, Member, Memory, estimate, explore, read_layers, read_system
from convsim.cores.conv.family import channel_counts
from convsim.timing import BOARDS, estimate_resources, write_core
from convsim.timing.family.calls import Calls
from convsim.timing.family.explore import usable
from convsim.timing.plots import plot_trade_offs
from timing.laws import unseen_layers


def network(name):
    return [layer for _, layer in read_layers(name)]


@pytest.mark.parametrize("board", BOARDS)
def test_the_choice_fits_with_room_to_spare_and_has_the_estimated_cycles(board):
    found = explore(network("tiny-yolo"), board)
    part = BOARDS[board]
    needed = estimate_resources(found.chosen.member, ultrascale=part.ultrascale)
    assert all(needs <= 0.9 * has for needs, has in zip(needed, part.resources, strict=True))
    assert found.chosen.cycles == sum(found.system.estimate(each).cycles for each in found.layers)


@pytest.mark.parametrize("memory", [Memory(25, 12, 64), Memory(10**12, 10**12)])
def test_a_batch_of_layers_has_the_cycles_of_each_added_up(memory):
    wide = Layer(chin=9, hin=300, win=900, chout=33, kx=255, ky=20, sx=7, sy=90)
    for lanes, channels, words, overlap in itertools.product(
        (1, 16), (2, 48), (4, 64, 4096), (False, True)
    ):
        sizes = dict.fromkeys(("weight_words", "line_words", "sum_words"), words)
        member = Member(lanes=lanes, channels=channels, overlap=overlap, **sizes)
        layers = [replace(each, lanes=lanes) for each in (*unseen_layers(40), wide, wide)]
        singly = sum(estimate(layer, memory, member).cycles for layer in layers)
        assert Calls(layers, memory).cycles(member, memory) == singly


def test_resnet18_gains_over_100_times_on_the_7020():
    found = explore(network("resnet18"), "zynq-7020")
    stock = sum(estimate(layer, BOARDS["zynq-7020"].memory).cycles for layer in network("resnet18"))
    assert found.stock_cycles == stock > 100 * found.chosen.cycles
    assert found.chosen.member.lanes == 8


def test_trying_every_array_finds_none_much_faster():
    layers = [Layer(chin=3, hin=60, win=90, chout=22, kx=5), Layer(chin=70, hin=9, win=9, chout=50)]
    board = BOARDS["zynq-7010"]
    members = (
        Member(lanes=k, channels=c, weight_words=w, line_words=n, sum_words=s, overlap=o, burst=32)
        for k in (1, 2, 4, 8, 16, 32, 64)
        for c in channel_counts(k)
        if k * c <= board.dsps
        for w, n, s, o in itertools.product((256, 1024), (512, 2048, 8192), (512, 2048), (0, 1))
    )
    fastest = min(
        sum(estimate(replace(layer, lanes=m.lanes), board.memory, m).cycles for layer in layers)
        for m in members
        if estimate_resources(m).fits(usable(board))
    )
    assert explore(layers, board.name).chosen.cycles <= 1.02 * fastest


@pytest.mark.parametrize(
    ("layers", "board", "limit"),
    [
        (network("resnet18"), "zynq-7010", "DSPs"),
        (network("resnet18"), "kv260", "block RAMs"),
        ([Layer(chin=4096, hin=1, win=1, chout=4096, kx=1, ky=1)], "zynq-7020", "the memory port"),
    ],
)
def test_the_limit_is_named(layers, board, limit):
    found = explore(layers, board)
    assert found.limit == limit
    assert found.gains[limit] > 1.3


def test_each_trade_off_costs_more_and_is_faster_and_the_plot_marks_them():
    found = explore(network("lenet5"))
    front = found.trade_offs("block_rams")
    for smaller, larger in itertools.pairwise(front):
        assert smaller.resources.block_rams < larger.resources.block_rams
        assert smaller.cycles > larger.cycles
    lines = {line.get_label(): line for line in plot_trade_offs(found, resource="block_rams").lines}
    assert list(lines["best trade-offs"].get_xdata()) == [c.resources.block_rams for c in front]
    assert lines["stock core, K 8"].get_ydata() == pytest.approx(1e8 / found.stock_cycles)


def test_fixed_parameters_are_kept():
    fixed = {"lanes": 2, "channels": 6, "line_words": 64, "burst": 128, "overlap": False}
    assert vars(explore(network("lenet5"), **fixed).chosen.member).items() >= fixed.items()


def test_no_layers_are_refused():
    with pytest.raises(InputError, match="empty"):
        explore([])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--board zynq-9000", "must be one of 'zynq-7010'"),
        ("--set channels=256", "no member with channels 256 fits in the 198 DSPs"),
        ("--set channels=12 --lanes 8", "must divide K = 8"),
        ("--set ii=1", "'ii', but it must be one of 'lanes'"),
        ("--lanes 3", "lanes is 3"),
        ("--lanes 8 --set lanes=4", "--lanes is 8, but --set gives lanes 4"),
        ("--plot plot.txt", "must end in .png"),
    ],
)
def test_bad_options_are_refused(cli, options, message):
    outcome = cli("explore", "lenet5", *options.split())
    assert outcome.status == 2
    assert message in outcome.err


def test_the_summary_says_what_was_not_checked(cli):
    out = cli("explore", "resnet18", "--board", "zynq-7010").out
    for text in ("Limited by DSPs", "a projection", "No vendor tool", "packed again for K 4"):
        assert text in out


def test_overlap_is_set_as_it_is_printed(cli):
    assert "overlap false" in cli("explore", "resnet18", "--set", "overlap=false").out


def test_a_choice_slower_than_the_stock_core_says_so(cli, tmp_path):
    (tmp_path / "tiny.csv").write_text("name,chin,hin,win,chout\nonly,1,1,1,1\n")
    assert "Keep the stock core" in cli("explore", tmp_path / "tiny.csv").out
    assert "Keep the stock core" not in cli("explore", "lenet5").out


@pytest.mark.parametrize("board", BOARDS)
def test_figures_for_an_unfitted_board_are_projections(cli, board):
    timed = cli("latency", "lenet5", "--board", board, "--what-if", "--json").json
    swept = cli("sweep", "--vary", "chin=8", "--board", board, "--json").json
    figures = (timed, *timed["layers"], timed["what_if"][0], *swept["points"])
    assert {each["projection"] for each in figures} == {board != "zynq-7020"}


def test_no_time_is_given_on_a_board_that_the_member_does_not_fit(cli, tmp_path):
    write_core(Member(channels=32), tmp_path / "core.json")
    command = ("latency", "lenet5", "--core", tmp_path / "core.json")
    refused, ideal = cli(*command, "--board", "zynq-7020", "--json"), cli(*command).out
    assert refused.status == 2
    assert "needs 256 DSPs, but zynq-7020 has 220" in refused.err
    assert "No board has ideal memory: the core needs 256 DSPs" in ideal
    assert "never placed or timed" in ideal


@pytest.mark.tools
def test_the_written_design_passes_the_printed_proof(cli, tmp_path):
    layers, folder = tmp_path / "my layers.csv", tmp_path / "my core"
    layers.write_text("name,chin,hin,win,chout\nfirst,9,20,20,6\n")
    options = ("--lanes", 8, "--set", "channels=2", "-o", folder, "--json")
    document = cli("explore", layers, *options).json
    assert vars(read_system(folder / "core.json").core) == document["member"]
    assert "#define CHANNELS 2 " in (folder / "hls/conv.cpp").read_text()
    _, golden, cosim = (shlex.split(command)[1:] for command in document["commands"])
    assert cli(*golden).status == 0
    proof = cli(*cosim, "--json")
    assert proof.status == 0
    assert [case["cycles"] for case in proof.json["cases"]] == [document["cycles"]]

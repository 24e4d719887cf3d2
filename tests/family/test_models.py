"""A member in estimates, core files, sweeps and plots."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from convsim import InputError, Layer, Member, Memory, System, estimate, read_layers, sweep
from convsim.timing import read_system, write_system
from convsim.timing.family.tiling import plan_tiles
from convsim.timing.fit_board import fit_board
from convsim.timing.plots import plot_latency, plot_roofline

LAYER = Layer(chin=20, hin=9, win=9, chout=20)
WORDS = st.integers(2, 15).map(lambda bits: 1 << bits)
SIDES, TAPS = st.integers(255, 32768), st.integers(1, 255)
SIZES = {"chin": st.integers(1, 65535), "hin": SIDES, "win": SIDES, "chout": st.just(1)}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"channels": 12}, "must divide K = 8 or be a multiple"),
        ({"channels": 0}, "from 1 to 256"),
        ({"line_words": 1000}, "line_words is 1000, but it must be a power of two"),
        ({"lanes": 64, "burst": 64}, "at K = 64 it is at most 32"),
        ({"overlap": "no"}, "overlap is 'no'"),
    ],
)
def test_a_member_that_cannot_be_built_is_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        Member(**parameters)


@given(
    st.builds(Layer, **SIZES, kx=TAPS, ky=TAPS, sx=TAPS, sy=TAPS),
    st.builds(Member, weight_words=WORDS, line_words=WORDS, sum_words=WORDS),
)
def test_the_tiles_of_every_layer_fit_the_buffers(layer, member):
    tiling = plan_tiles(layer, member)
    assert min(tiling) >= 1
    assert tiling.kx * tiling.ky * tiling.groups <= member.weight_words
    assert tiling.window_x * tiling.window_y * tiling.groups <= member.line_words
    assert tiling.columns * tiling.rows <= member.sum_words


def test_the_breakdown_counts_the_taps_of_two_blocks_of_channels():
    result = estimate(LAYER, Memory(20, 10), Member(channels=16), host_cycles=7)
    assert result.breakdown[:2] == (2 * 3 * 25 * 25, 2 * 3 * (27 * 27 - 25 * 25))
    assert sum(result.breakdown) == result.cycles
    assert result.cycles == estimate(LAYER, Memory(20, 10), Member(channels=16)).cycles + 7
    assert result.useful_macs == estimate(LAYER).useful_macs
    assert not result.is_projection


def test_a_member_is_not_estimated_at_a_k_that_it_cannot_have():
    with pytest.raises(InputError, match="channels is 24"):
        estimate(replace(LAYER, lanes=16), core=Member(channels=24))


def test_a_core_file_keeps_a_member(tmp_path):
    system = System.on_board("zynq-7020", core=Member(channels=24, line_words=4096, burst=32))
    assert read_system(Path(__file__).parents[1] / "data/formats/core-v1-member.json") == system
    path = tmp_path / "core.json"
    write_system(system, path)
    assert read_system(path) == system
    document = json.loads(path.read_text())
    for change, message in [
        ({"member": {"ii": 2}}, "member.ii"),
        ({"member": {"burst": 3}}, "burst is 3"),
        ({"core": {}}, "both"),
    ]:
        path.write_text(json.dumps(document | change))
        with pytest.raises(InputError, match=message):
            read_system(path)


def test_a_sweep_leaves_out_members_that_cannot_be_built_or_do_not_fit():
    system = System.on_board("zynq-7020", core=Member())
    result = sweep([LAYER, LAYER], system, lanes=[4, 8, 16], channels=[12, 16])
    assert list(result.points) == [(4, 12), (4, 16), (8, 16)]
    for (lanes, channels), point in result.points.items():
        member = Member(lanes=lanes, channels=channels)
        single = estimate(replace(LAYER, lanes=lanes), system.memory, member)
        assert point.cycles == 2 * single.cycles
    assert "K varied, channels varied, burst 16" in result.describe()
    with pytest.raises(InputError, match="ii is a parameter of the stock core"):
        sweep(LAYER, system, ii=[1])


def test_a_member_too_large_for_its_board_says_so():
    described = System.on_board("zynq-7010", core=Member()).describe([LAYER])
    assert described.endswith("the core needs 128 DSPs, but zynq-7010 has 80")


def test_a_board_is_fitted_to_a_member_only_through_its_rtl():
    with pytest.raises(InputError, match="name its RTL with --rtl"):
        fit_board([(LAYER, 1e6)] * 3, System(core=Member()))


def test_the_plots_show_the_member():
    layers, system = read_layers("lenet5"), System.on_board("zynq-7020", core=Member())
    bars = plot_latency(layers, system).patches
    total = sum(system.estimate(layer).cycles for _, layer in layers)
    assert 1000 * sum(bar.get_width() for bar in bars) == pytest.approx(total)
    labels = plot_roofline(layers, system).get_legend_handles_labels()[1]
    assert {"bus limit: 800 MB/s", "multipliers: 12,800 million MAC/s"} < set(labels)

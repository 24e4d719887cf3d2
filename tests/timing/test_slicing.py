from dataclasses import replace

import pytest

from convsim.core.operation import Operation
from convsim.cores.conv.layer import Layer
from convsim.support.errors import InputError
from convsim.timing import Memory, System, sweep_builds, time_layers
from timing.laws import (
    LawStopwatch,
    altered,
    buffered,
    counts,
    filters_at_once,
    jitter,
    line_buffered,
    stock,
    tiled,
    unseen_layers,
)

SYSTEM = System(memory=Memory(25, 12))
LARGE = Layer(chin=32, hin=401, win=60, chout=650)


def timed(law, layer, **description):
    stopwatch = LawStopwatch(law, **description)
    (result,) = time_layers([layer], stopwatch, SYSTEM)
    return result, sum(stopwatch.simulated)


def true_cycles(law, layer):
    return law(layer, SYSTEM.memory, False)["cycles"]


@pytest.mark.parametrize(
    "law",
    [
        stock,
        filters_at_once(7),
        tiled(12, 5),
        tiled(32, 26),
        buffered(30_000),
        altered(filters_at_once(4), jitter(4)),
    ],
    ids=["stock", "7 filters", "small tiles", "large tiles", "row buffer", "jitter"],
)
def test_unseen_layers_are_within_a_thousandth(law):
    layers = unseen_layers(80)
    timings = time_layers(layers, LawStopwatch(law), SYSTEM)
    expected = [true_cycles(law, layer) for layer in layers]
    assert [each.cycles for each in timings] == pytest.approx(expected, rel=1e-3)
    assert sum(each.method.startswith("slices") for each in timings) >= 3


@pytest.mark.parametrize(
    ("law", "periods", "gain"),
    [
        (stock, "chout by 1, hin by 1", 5000),
        (filters_at_once(7), "chout by 7, hin by 1", 1000),
        (tiled(12, 5), "chout by 12, hin by 5", 20),
        (buffered(20_000), "chout by 1, hin by 10", 40),
    ],
)
def test_the_periods_are_found_and_every_count_is_exact(law, periods, gain):
    result, simulated = timed(law, LARGE)
    exact = law(LARGE, SYSTEM.memory, False)
    assert result.method == f"slices ({periods}), confirmed"
    assert (result.cycles, result.check_error) == (exact["cycles"], 0)
    assert result.buffers["W"].read_bytes == exact["weights.read_bytes"]
    assert result.cycles > gain * simulated


@pytest.mark.parametrize(
    ("law", "layer"),
    [
        (tiled(32, 26), Layer(chin=512, hin=13, win=13, chout=1024)),
        (tiled(32, 26), Layer(chin=128, hin=26, win=113, chout=32)),
        (
            tiled(32, 26),
            Layer(chin=1, hin=392, win=18, chout=256, kx=2, ky=2, sx=3, sy=3, mode="valid"),
        ),
        (tiled(32, 26), Layer(chin=3, hin=306, win=67, chout=655)),
        (tiled(12, 5), Layer(chin=16, hin=26, win=108, chout=256, mode="valid")),
        (buffered(30_000), Layer(chin=50, hin=26, win=49, chout=1)),
        (buffered(30_000), Layer(chin=16, hin=259, win=59, chout=465, kx=1, ky=1, sx=3, sy=3)),
        (line_buffered(6000), Layer(chin=3, hin=116, win=67, chout=154)),
    ],
    ids=[
        "loading hides computing in a few rows",
        "the layer is one tile",
        "a longer period also steps by one tile",
        "misses nearly cancel",
        "misses cancel",
        "a few rows fit on the chip",
        "little is read again",
        "a line buffer overflows",
    ],
)
def test_slices_that_look_linear_do_not_mislead(law, layer):
    assert timed(law, layer)[0].cycles == pytest.approx(true_cycles(law, layer), rel=1e-3)


def test_passes_that_repeat_exactly_cost_three_times_the_smallest_slice():
    law, layer = filters_at_once(4), Layer(chin=200, hin=40, win=100, chout=64, mode="valid")
    result, simulated = timed(law, layer)
    assert result.cycles == true_cycles(law, layer)
    assert simulated < 3.5 * true_cycles(law, replace(layer, hin=3, chout=4))


def test_a_second_pass_that_differs_only_in_the_real_layer_is_noticed():
    def first_pass_slower(cycles, layer, zeros):
        return cycles + (layer.chin - 1) * layer.wout * layer.hout

    law, layer = altered(filters_at_once(4), first_pass_slower), replace(LARGE, chout=640)
    assert timed(law, layer)[0].cycles == true_cycles(law, layer)


def test_a_last_row_that_overlaps_the_next_pass_is_noticed():
    law = altered(filters_at_once(4), lambda cycles, layer, zeros: cycles + 50 * layer.wout)
    layer = replace(LARGE, chout=640, mode="valid")
    assert timed(law, layer)[0].cycles == true_cycles(law, layer)


def test_steps_that_drift_are_not_confirmed_by_one_near_miss():
    def law(layer, memory, zeros):
        tiles = -(-layer.chout // 32)
        drift = sum((0, 0, 7, *[18] * tiles)[:tiles]) * (layer.chin > 1)
        return counts((tiles * 147 + 89) * layer.chin * layer.win + drift, tiles, tiles, layer)

    layer = Layer(chin=8, hin=1, win=12, chout=992)
    assert timed(law, layer)[0].cycles == pytest.approx(true_cycles(law, layer), rel=5e-4)


def test_a_large_tile_is_found_in_few_runs():
    law, layer = tiled(32, 26), Layer(chin=256, hin=13, win=13, chout=512)
    stopwatch = LawStopwatch(law)
    (result,) = time_layers([layer], stopwatch, SYSTEM)
    assert result.method == "slices (chout by 32), confirmed"
    assert result.cycles == true_cycles(law, layer)
    assert len(stopwatch.simulated) < 30


def test_a_law_that_never_repeats_is_simulated_whole_at_under_twice_the_cost():
    def slower_with_depth(cycles, layer, zeros):
        return cycles + (layer.chin - 1) * (layer.hout * layer.chout) ** 2 // 100

    law = altered(filters_at_once(4), slower_with_depth)
    result, simulated = timed(law, LARGE)
    assert (result.cycles, result.method) == (true_cycles(law, LARGE), "whole")
    assert simulated < 2 * result.cycles


def test_cycles_that_depend_on_the_data_are_simulated_whole():
    law = altered(filters_at_once(4), lambda cycles, layer, zeros: cycles - zeros * cycles // 200)
    result, _ = timed(law, LARGE)
    assert (result.cycles, result.check_error) == (true_cycles(law, LARGE), None)
    assert "depend on the data" in result.method


def test_slices_keep_within_a_descriptions_limits():
    class Fussy(Layer):
        def limits(self):
            if self.chout % 10 or self.chin % 16 or self.hin < 9:
                yield "the sizes do not suit"

    result, _ = timed(filters_at_once(4), LARGE, description=Fussy)
    assert result.cycles == true_cycles(filters_at_once(4), LARGE)
    assert result.method == "slices (chout by 20, hin by 1), confirmed"
    with pytest.raises(InputError, match="do not suit"):
        timed(stock, replace(LARGE, chout=11), description=Fussy)


def test_a_description_that_is_no_layer_must_say_how_a_layer_becomes_its_call():
    with pytest.raises(InputError, match=r"from_layer\(layer\)"):
        timed(stock, LARGE, description=type("Bare", (Operation,), {}))


def test_builds_are_swept_side_by_side():
    laws = {"plain": stock, "cached": filters_at_once(4)}
    builds = {name: LawStopwatch(law) for name, law in laws.items()}
    system = System(host_cycles=100)
    result = sweep_builds([LARGE] * 2, builds, system, kernel=[3, 0], read_latency=[5, 50])
    assert {key: point.cycles for key, point in result.points.items()} == {
        (3, latency, name): 2 * (law(LARGE, Memory(latency), False)["cycles"] + 100)
        for latency in (5, 50)
        for name, law in laws.items()
    }
    assert (result.refusals, result.first_refusal[:14]) == (4, "plain: kx is 0")
    with pytest.raises(InputError, match="lanes is fixed in a build's RTL"):
        sweep_builds(LARGE, builds, lanes=[4, 8])


def test_each_build_runs_the_calls_of_its_own_k():
    def calls(lanes):
        return [Layer(chin=lanes, hin=4, win=4, chout=lanes, lanes=lanes)] * (8 // lanes)

    builds = {"narrow": LawStopwatch(stock, lanes=2)}
    (point,) = sweep_builds(calls(8), builds, by_lanes=calls).points.values()
    assert point.cycles == 4 * stock(calls(2)[0], Memory(), False)["cycles"]

"""Right under default settings: repairs when compiling, and repeats when running."""

import numpy as np
import pytest

from convsim.cores.conv.model import exact_sums
from convsim.network import Runner, ToleranceError
from convsim.network.matching import match_rows
from network.models import assert_close, build, float_outputs, make, normal, places, quiet_channels
from network.random_graphs import RandomGraph, try_graph


def outputs(network, x):
    """The core's own, even where the float model would take over."""
    runner = Runner(network)
    return np.concatenate([runner.trace(sample[None]).tensors["y"] for sample in x])


def error(network, model, x):
    (theirs,) = float_outputs(model, x)
    return np.abs(outputs(network, x) - theirs).max() / np.ptp(theirs)


def test_quiet_channels_before_large_weights_are_repaired_for_no_cycles(tmp_path):
    model, x, unseen = quiet_channels(), normal(8, 4, 6, 6), normal(8, 4, 6, 6, seed=1)
    plain, repaired = build(model, x, tmp_path, tolerance=1), build(model, x, tmp_path)
    assert error(repaired, model, unseen) < 1e-3 < 0.01 < error(plain, model, unseen)
    assert places(repaired.program) == places(plain.program)
    assert len(repaired.program.named_layers()) == len(plain.program.named_layers())


@pytest.mark.parametrize("headroom", [0, 4, 8])
def test_the_measured_error_is_the_real_one_whatever_the_headroom(tmp_path, headroom):
    model, x = quiet_channels(), normal(8, 4, 6, 6)
    network = build(model, x, tmp_path, headroom=headroom)
    assert 0 < error(network, model, x) <= network.program.accuracy.error * 1.001 <= 0.0025


@pytest.mark.parametrize("body", ["y = MatMul(x, w)", "y = Gemm(x, v, b)"])
def test_air_pressure(tmp_path, body):
    x, v = 101325 + normal(100, 8, scale=5), normal(8, 5)
    model = make(("N", 8), body, w=v - v.mean(0), v=v, b=-101325 * v.sum(0))
    network = build(model, x, tmp_path)
    assert network.program.core_steps[0].repairs == ["offset removed"]
    assert error(network, model, x) < 0.0025
    assert np.mean(outputs(network, x).argmax(1) == float_outputs(model, x)[0].argmax(1)) > 0.98


@pytest.mark.parametrize("body", ["y = Gemm(x, w, b)", "c = Gemm(x, w, b) y = Relu(c)"])
def test_a_small_difference_of_large_inputs_takes_the_low_bits(tmp_path, body):
    x, w = normal(40, 1, scale=1e3) + normal(40, 6), normal(6, 4)
    model = make(("N", 6), body, w=w - w.mean(0), b=normal(4))
    network = build(model, x[:20], tmp_path)
    assert "more calls for the low bits" in network.program.core_steps[0].repairs
    assert error(network, model, x[20:]) < 1e-3
    assert error(network, model, 12 * x[20:]) < 1e-3


def test_a_magnified_sliver_that_the_calibration_data_misses_goes_to_the_host(tmp_path):
    body = "[wide] a = MatMul(x, w) t = Tanh(a) y = MatMul(t, v)"
    model = make(("N", 6), body, w=normal(6, 8, scale=300), v=normal(8, 3))
    network = build(model, normal(3, 6), tmp_path)
    assert network.program.accuracy.moved == ("wide",)
    assert places(network.program) == ["host:MatMul+Tanh", "MatMul"]
    assert error(network, model, normal(300, 6)) < 1e-3


@pytest.mark.parametrize("data", [normal(1, 6), np.zeros((4, 6), np.float32)])
def test_one_sample_or_constant_data_does_not_hide_a_sliver(tmp_path, data):
    body = "a = MatMul(x, w) t = Tanh(a) y = MatMul(t, v)"
    model = make(("N", 6), body, w=normal(6, 8, scale=1000), v=normal(8, 3))
    assert error(build(model, data, tmp_path), model, normal(300, 6)) < 0.01


def test_a_sliver_that_only_louder_inputs_reach(tmp_path):
    body = "[wide] a = Gemm(x, w, b) y = Tanh(a)"
    model = make(("N", 6), body, w=normal(6, 16, scale=100), b=np.full(16, -2500, np.float32))
    x = normal(8, 6)
    assert error(build(model, x, tmp_path), model, 12 * normal(300, 6)) < 0.01
    with pytest.raises(ToleranceError, match=r"12 times louder .* wide adds"):
        build(model, x, tmp_path, tolerance=1e-5, host_fallback=False)


def test_ties_in_a_choice_move_nothing_to_the_host(tmp_path):
    body = "c = Conv(x, w) best = ArgMax<axis=1>(c) y = Cast<to=1>(best)"
    model, x = make(("N", 3, 150, 150), body, w=normal(9, 3, 1, 1)), normal(2, 3, 150, 150)
    network = build(model, x, tmp_path)
    assert places(network.program) == ["Conv", "host:ArgMax+Cast"]
    assert 0 < np.mean(outputs(network, x) != float_outputs(model, x)[0]) < 1e-3


def test_a_layer_after_a_choice_is_measured_too(tmp_path):
    body = "best, places = TopK(x, six) y = MatMul(best, w)"
    x, w = normal(20, 1, scale=1e3) + normal(20, 9), normal(6, 4)
    model = make(("N", 9), body, six=np.int64([6]), w=w - w.mean(0))
    assert error(build(model, x, tmp_path), model, x) < 0.0025


@pytest.mark.parametrize("loudness", [2e-3, 0.02, 3, 12, 1e6])
@pytest.mark.parametrize(("groups", "lanes"), [(1, 8), (12, 8), (3, 4)])
def test_any_loudness(tmp_path, loudness, groups, lanes):
    body = f"a = Conv<group={groups}, pads=[1,1,1,1]>(x, w, b) r = Relu(a) y = Conv(r, v)"
    bias = normal(12) * min(loudness, 1)
    bias[0] -= 80 * (loudness > 1)  # no calibrated input brings this channel to life
    weights = {"w": normal(12, 12 // groups, 3, 3), "b": bias, "v": normal(4, 12, 1, 1)}
    model, x = make(("N", 12, 5, 5), body, **weights), normal(4, 12, 5, 5)
    assert error(build(model, x, tmp_path, lanes=lanes), model, x * np.float32(loudness)) < 1e-3


@pytest.mark.parametrize(
    ("seed", "unusual"),
    [
        (7138, lambda graph: graph.samples(8, 0.01)),
        (7008, lambda graph: graph.samples(8, 0.001)),  # one output, and offsets in the input
        (7042, lambda graph: graph.samples(8) / 100),
        (7138, lambda graph: graph.samples(8) + np.float32(1e4 * graph.units)),
        (7094, lambda graph: graph.samples(8, 1e4)),
    ],
)
def test_inputs_that_16_bits_get_wrong_are_computed_in_floats(tmp_path, seed, unusual):
    graph = RandomGraph(seed)
    network, x = build(graph.model, graph.samples(8), tmp_path), unusual(graph)
    (theirs,) = float_outputs(graph.model, x)
    runner = Runner(network)
    ours = np.concatenate([runner.run(sample[None])["y"] for sample in x])
    assert (
        np.abs(ours - theirs).max() / np.ptp(theirs) < 0.005 < 0.01 < error(network, graph.model, x)
    )
    assert not any(runner.trace(sample[None]).is_from_floats for sample in graph.samples(8))


def test_unusual_inputs_keep_the_cores_outputs_where_those_are_right(tmp_path):
    model, x = make(("N", 6), "y = MatMul(x, w)", w=normal(6, 9)), normal(8, 6)
    runner = Runner(build(model, x, tmp_path))
    assert not any(runner.trace(x[:1] * np.float32(gain)).is_from_floats for gain in (1e-3, 1e3))


def test_a_repeat_keeps_the_finer_steps_of_the_values_that_fit(tmp_path):
    w = np.float32([[1, 1e-3], [-1, 1e-3]])
    network = build(make(("N", 2), "y = MatMul(x, w)", w=w), np.float32([[1, 1]]), tmp_path)
    trace = Runner(network).trace(np.float32([[1, -0.5]]))
    np.testing.assert_allclose(trace.tensors["y"], [[1.5, 5e-4]], rtol=0.05)
    assert trace.overflows["y"].repeats == len(trace.calls) - 1 > 0


def test_loud_inputs_never_wrap_the_accumulator(tmp_path):
    x = np.full((1, 20000), 0.99, np.float32)
    model = make(x.shape, "y = Gemm(x, w, b)", w=x.T.copy(), b=normal(1))
    trace = Runner(build(model, x, tmp_path)).trace(x * -1000)
    assert_close(trace.tensors["y"], float_outputs(model, x * -1000)[0], 2e-3)
    assert all(abs(exact_sums(*call[2:])).max() < 2**39 for call in trace.calls)


@pytest.mark.parametrize("arrange", [np.asarray, np.transpose, lambda rows: rows[None]])
def test_rows_match_in_any_order_but_only_if_they_are_near(arrange):
    rows = normal(7, 4)
    ours = rows[::-1] + np.float32([1, 0, 0, 0, 0, 0, 0])[:, None]
    matched = match_rows(arrange(ours), arrange(rows))
    assert (len(matched.ours), matched.unmatched) == (6, 2)
    np.testing.assert_array_equal(matched.ours, matched.theirs)
    assert match_rows(arrange(rows[:0]), arrange(rows)).unmatched == 7


@pytest.mark.parametrize("seed", [*range(40), 101, 174, 262, 353, 881])
def test_random_graphs(tmp_path, seed):
    _, (unseen,) = try_graph(seed, tmp_path)
    assert unseen < 0.01

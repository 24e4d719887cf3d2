import functools
from pathlib import Path

import numpy as np
import pytest

from convsim import Arithmetic, Layer, default_suite, estimate
from convsim.cores.conv.coverage import coverage
from convsim.cores.conv.geometry import LANE_COUNTS
from convsim.cores.conv.model import exact_sums
from convsim.vectors import choose_cases
from convsim.vectors.settings import settings_of
from vectors.faulty_core import QUANTITIES, SHORTCUTS, FaultyCore

suite = functools.cache(default_suite)


@pytest.mark.parametrize("lanes", LANE_COUNTS)
def test_the_suite_covers_everything_within_its_cycles(lanes):
    cases = default_suite(lanes, seed=lanes)
    missed = {row.point for row in coverage(cases) if not row.cases}
    no_spare_lanes = {"dirty unused input lanes", "dirty unused output lanes"}
    assert missed == (no_spare_lanes if lanes == 1 else set())
    cycles = sorted(estimate(case.layer).cycles for case in cases)
    assert cycles[-1] < (28_000_000 if lanes <= 8 else 53_000_000)
    assert sum(cycles) < (55_000_000 if lanes <= 8 else 90_000_000)
    assert len({case.name for case in cases}) == len(cases)
    assert {case.layer.shift for case in cases} == set(range(31))


def test_the_faulty_core_is_right_with_no_fault():
    assert not FaultyCore("weight index", bits=62).fails(suite())


@pytest.mark.parametrize("quantity", QUANTITIES)
def test_a_quantity_fails_at_every_width_that_is_too_short(quantity):
    widths = range(1, QUANTITIES[quantity][0] + 1)
    assert [bits for bits in widths if not FaultyCore(quantity, bits).fails(suite())] == []


@pytest.mark.parametrize("lanes", [1, 4, 16])
def test_with_its_long_cases_the_suite_fails_them_all_at_any_k_and_seed(lanes):
    cases = choose_cases(lanes, seed=lanes, long=True)
    widths = {name: bits for name, (_, bits) in QUANTITIES.items()}
    for name in ("output rows over all planes", "output columns over all planes"):
        widths[name] -= lanes > 8  # the same layers make half as many planes
    cores = {name: FaultyCore(name, bits) for name, bits in widths.items()}
    cores |= {name: FaultyCore(name) for name in SHORTCUTS}
    assert [name for name, core in cores.items() if not core.fails(cases)] == []


@pytest.mark.parametrize("lanes", [2, 32])
def test_an_output_index_of_18_bits_fails_at_any_k_with_no_long_case(lanes):
    assert FaultyCore("output index", 18).fails(choose_cases(lanes, only=["large_output"]))


def test_an_output_plane_of_16_bits_fails_at_k_16_with_no_long_case():
    assert FaultyCore("output plane", 16).fails(choose_cases(16, only=["large_planes"]))


@pytest.mark.parametrize("shortcut", SHORTCUTS)
def test_a_wrong_shortcut_fails(shortcut):
    assert FaultyCore(shortcut).fails(suite())


def test_no_case_hides_its_sums_unless_it_means_to():
    hidden = [case.name for case in suite() if case.shares().in_range - case.shares().zero < 0.2]
    assert hidden == ["saturation_edges", "relu_shift_0", "zero_features", "zero_weights"]


EXAMPLES = Path(__file__).parents[2] / "examples" / "cores"


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_a_changed_core_meets_both_ends_of_each_register_at_a_bounded_cost(path):
    cases = default_suite(ip=path)
    reached = {item for case in cases for item in settings_of(case.layer).items()}
    ends = {
        (f, end) for f, values in cases[0].layer.ranges().items() for end in (values[0], values[-1])
    }
    illegal = {
        "bounded": {("hin", 32768), ("win", 32768)},
        "full_padding": {("mode", 3)},
        "fused_pool": {("hin", 1), ("win", 1)},
    }
    assert ends - reached == illegal.get(path.stem, set())
    assert coverage(cases) == []
    assert sum(case.layer.steps() for case in cases) < 9_000_000


class SmallCore(Layer):
    LIMITS = {"chin": 24, "chout": 10, "hin": 12, "win": 20, "kx": 5, "ky": 3}

    def limits(self):
        if self.chin * self.win > 200:
            yield "a row does not fit"


def test_a_bounded_core_is_filled_to_its_limits_with_no_case_twice():
    cases = default_suite(ip=SmallCore)
    layers = [case.layer for case in cases]
    assert max(layer.chin * layer.win for layer in layers) == 200
    assert (24, 10, 3, 5) in [(it.chin, it.chout, it.ky, it.kx) for it in layers]
    assert (10, 12, 20) in [(it.chout, it.hout, it.wout) for it in layers]
    large = [case.layer for case in cases if case.name.startswith(("tallest", "widest", "large"))]
    assert len(set(large)) == len(large) > 8
    # Ten channels cannot hold all the edges at once.
    edges = [case.expected for case in cases if case.name.startswith("floor_edges")]
    assert {-32768, -32767, -1, 0, 1} <= set(np.concatenate(edges, axis=None).tolist())


def test_a_bias_or_a_pool_leaves_the_edge_cases_on_their_edges():
    def edges(ip):
        (case,) = choose_cases(ip=ip, only=["floor_edges"])
        return case.expected.ravel()[: case.layer.chout].tolist()

    assert edges(EXAMPLES / "bias.py") == edges(EXAMPLES / "fused_pool.py") == edges("conv")


def test_coverage_comes_from_the_data():
    (case,) = [case for case in suite() if case.name == "single_output"]
    assert {row.point for row in coverage([case]) if row.cases} <= {
        "1x1 kernel",
        "dirty unused output lanes",
        "negative sum loses a fraction",
    }


@pytest.mark.parametrize("bits", [16, 32, 40, 48])
def test_the_wrap_cases_sit_on_the_accumulator_s_limits(bits):
    cases = default_suite(arithmetic=Arithmetic(accumulator_bits=bits))
    (case,) = [case for case in cases if case.name == "accumulator_wrap"]
    limit = 1 << bits - 1
    sums = exact_sums(case.layer, case.feature_in, case.weights).ravel()
    assert sums[:4].tolist() == [limit - 1, limit, -limit, -limit - 1]

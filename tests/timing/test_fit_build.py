import random
from dataclasses import replace

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from convsim.cores.conv.geometry import LANE_COUNTS
from convsim.timing import Core, estimate
from convsim.timing.fit_build import MOST_CONSUME_SLOTS, Measurement, calibrate
from unseen import unseen_runs


def timed_by(core, extra=lambda layer, memory: 0):
    def measure(experiments):
        return [
            Measurement(
                experiment,
                estimate(experiment.layer, experiment.memory, core).cycles + extra(*experiment[1:]),
            )
            for experiment in experiments
        ]

    return measure


@st.composite
def cores(draw):
    ii, depth, overhead = (
        draw(st.integers(1, 12)),
        draw(st.integers(1, 300)),
        draw(st.integers(0, 99)),
    )
    assume(ii < depth + overhead)
    return Core(
        lanes=draw(st.sampled_from(LANE_COUNTS)),
        ii=ii,
        depth=depth,
        output_overhead=overhead,
        call_overhead=draw(st.integers(0, 5000)),
        consume_slots=draw(st.integers(1, 16) | st.integers(1, MOST_CONSUME_SLOTS)),
        read_adapter=draw(st.integers(0, 80)),
        write_adapter=draw(st.integers(0, 80)),
        port_overhead=draw(st.integers(0, 5)),
    )


@settings(max_examples=60)
@given(cores())
@example(Core(ii=1, consume_slots=MOST_CONSUME_SLOTS, read_adapter=0))
@example(Core(ii=7, consume_slots=2, read_adapter=0))
@example(Core(ii=1, depth=1, output_overhead=1, call_overhead=0, write_adapter=0, port_overhead=0))
def test_any_lawful_build_is_predicted_on_unseen_runs(core):
    calibration = calibrate(core.lanes, timed_by(core))
    assert calibration.misses == []
    assert calibration.core.reads_in_flight == core.reads_in_flight
    for layer, memory in unseen_runs(20, core.lanes):
        fitted = estimate(layer, memory, calibration.core)
        assert fitted.cycles == estimate(layer, memory, core).cycles
        assert not fitted.is_projection


def test_the_measured_build_gets_its_own_constants_from_a_few_small_layers():
    calibration = calibrate(8, timed_by(Core()))
    assert calibration.core == replace(Core(), calibrated=True)
    assert len(calibration.probes) == 5
    assert sum(run.cycles for run in calibration.probes + calibration.checks) < 40_000


def test_checks_take_no_part_in_the_fit():
    def only_on_checks(layer, memory):
        return int(memory.read_latency < MOST_CONSUME_SLOTS)

    calibration = calibrate(8, timed_by(Core(), only_on_checks))
    assert calibration.core == replace(Core(), calibrated=True)
    assert calibration.misses == calibration.checks


@pytest.mark.parametrize(
    "extra",
    [
        pytest.param(lambda layer, memory: layer.chout * layer.hout, id="rows not flattened"),
        pytest.param(lambda layer, memory: layer.chout, id="channels not flattened"),
        pytest.param(lambda layer, memory: layer.outputs * layer.ky, id="kernel not flattened"),
        pytest.param(
            lambda layer, memory: -layer.outputs * memory.write_latency, id="posted write"
        ),
        pytest.param(lambda layer, memory: layer.sx > 1, id="slower divider"),
        pytest.param(lambda layer, memory: layer.relu * layer.outputs, id="relu takes a cycle"),
        pytest.param(lambda layer, memory: max(0, memory.read_latency - 64), id="few in flight"),
    ],
)
def test_a_build_with_another_law_is_missed(extra):
    assert calibrate(8, timed_by(Core(), extra)).misses


@pytest.mark.parametrize("seed", range(8))
def test_nonsense_gives_misses_rather_than_an_error(seed):
    rng = random.Random(seed)

    def measure(experiments):
        return [
            Measurement(experiment, rng.randint(1, 10 ** rng.randint(1, 8)))
            for experiment in experiments
        ]

    assert calibrate(8, measure).misses

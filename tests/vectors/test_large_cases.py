"""A large layer is computed and diagnosed in parts, which must give what the whole gives."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import convsim
from convsim import Layer, Result, generate_case, judge
from convsim.cores.conv import bands
from convsim.cores.conv.diagnosis.trial import ConvTrial
from convsim.vectors import masks, store
from convsim.vectors.diagnosis.mistakes import catalogue

EXAMPLES = sorted((Path(__file__).parents[2] / "examples/cores").glob("*.py"))
SIZES = {"chin": 11, "hin": 13, "win": 9, "chout": 10, "ky": 4, "sy": 2, "relu": False}


def in_tiny_parts(monkeypatch):
    monkeypatch.setattr(bands, "BAND_VALUES", 100)
    monkeypatch.setattr(masks, "_BLOCK_VALUES", 256)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_bands_give_the_whole_layer_s_output(path, monkeypatch):
    layer = convsim.find_description(path)(**SIZES)
    whole = generate_case("a", layer)
    assert bands.splits(layer, whole.before) == (path.stem != "fused_pool")
    in_tiny_parts(monkeypatch)
    assert np.array_equal(generate_case("a", layer).expected, whole.expected)


def test_bands_may_lie_wholly_in_the_padding(monkeypatch):
    class Padded(Layer):
        def padding(self, span):
            return 9

    whole = generate_case("a", Padded(**SIZES))
    in_tiny_parts(monkeypatch)
    assert np.array_equal(generate_case("a", whole.layer).expected, whole.expected)


@pytest.mark.parametrize(
    "change",
    [
        lambda sums: sums - sums.max(),
        lambda sums: sums - int(np.asarray(sums).mean()),
        lambda sums: sums[:, ::-1],
        lambda sums: np.roll(sums, 1, axis=1),
        lambda sums: np.add.accumulate(sums, axis=1),
        lambda sums: sums + (np.arange(6)[:, None] << 16),
        lambda sums: sums >> 1 if (sums > 0).all() else sums,
    ],
)
def test_a_step_that_looks_beyond_one_sum_gets_them_all(change, monkeypatch):
    class Changed(Layer):
        def activate(self, sums):
            return change(sums)

    whole = generate_case("a", Changed(**SIZES))
    assert not bands.splits(whole.layer, whole.before)
    in_tiny_parts(monkeypatch)
    assert np.array_equal(generate_case("a", whole.layer).expected, whole.expected)


@pytest.mark.parametrize("strict", [False, True])
def test_each_mistake_is_tried_in_parts_as_on_the_whole(strict, monkeypatch):
    case = generate_case("a", Layer(**SIZES), spread=20000)
    stale = case.expected.ravel().copy()
    stale[64:128] = case.out_before.ravel()[64:128]
    small = ConvTrial(case, stale, strict=strict)
    outputs = {}
    for mistake in catalogue([small], simulated=False):
        if small.score((mistake,)):
            ((_, outputs[mistake]),) = small._predictions((mistake,))
    assert len({mistake.kind for mistake in outputs}) >= 18

    in_tiny_parts(monkeypatch)
    for mistake, (values, known) in outputs.items():
        exact = np.where(known, values, case.expected.ravel())
        near_miss = exact.copy()
        near_miss[np.flatnonzero(known)[-1]] ^= 0x100
        for output in (exact, near_miss):
            whole, in_parts = (ConvTrial(case, output, strict=strict) for _ in range(2))
            in_parts.is_small = False
            assert in_parts.reproduces((mistake,)) == whole.reproduces((mistake,)), mistake.text
            assert in_parts.reproduces((mistake,)) is not None


def test_a_diagnosis_makes_no_copy_of_the_output():
    case = generate_case("a", Layer(chin=4, hin=700, win=700, chout=32, kx=1, ky=2, mode="valid"))
    flipped = convsim.conv(case.layer, case.feature_in, case.weights[:, ::-1])
    for kind, output in (("flipped_kernel", flipped), ("moved_output", np.roll(case.expected, 32))):
        tracemalloc.start()
        verdict = judge(Result(case=case, output=output))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert [cause.kind for cause in verdict.causes] == [kind]
        assert peak < output.nbytes  # half of which is the mask of wrong values


def test_only_a_read_only_case_gives_back_its_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_MAPPED_BYTES", 0)
    case = generate_case("a", Layer(**SIZES))
    (folder,) = convsim.write_cases([case], tmp_path)
    edited, frozen = convsim.read_case(folder), convsim.read_case(folder, read_only=True)
    edited.expected[0, 0, 0, 0] ^= 1
    assert judge(Result(case=frozen, output=case.expected)).passed
    assert judge(Result(case=edited, output=case.expected)).mismatches == 1
    assert not frozen.expected.flags.writeable

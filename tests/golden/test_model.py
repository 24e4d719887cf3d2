import csv
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from convsim.core.arithmetic import ROUNDINGS, Arithmetic
from convsim.cores.conv.finishing import finishing_steps
from convsim.cores.conv.geometry import LANE_COUNTS, MODES
from convsim.cores.conv.kernel.blocks import compute_blocks, fill_pixels
from convsim.cores.conv.kernel.host import TILE
from convsim.cores.conv.layer import Layer
from convsim.cores.conv.layout import unused_out_lanes
from convsim.cores.conv.model import conv, exact_sums
from convsim.support import resources
from convsim.support.errors import InputError
from golden import exactness, reference
from golden.exactness import LAYERS, layer

MEASURED = Path(__file__).parents[1] / "data" / "measured"
ROWS = list(csv.DictReader((MEASURED / "values.csv").read_text().splitlines()))
SMALL = layer(5, 6, 7, 11)

kinds = st.sampled_from(reference.KINDS)
arithmetics = st.builds(
    Arithmetic,
    accumulator_bits=st.sampled_from([16, 32, 40, 63, 64]) | st.integers(16, 64),
    rounding=st.sampled_from(ROUNDINGS),
    unused_lanes=st.sampled_from(["keep", "zero"]),
)


@st.composite
def layers(draw, channels=12, side=6):
    fields = {name: draw(st.integers(1, channels)) for name in ("chin", "chout")}
    fields |= {name: draw(st.integers(1, 4)) for name in ("kx", "ky", "sx", "sy")}
    fields |= {name: draw(st.integers(0, 15)) for name in ("in_precision", "w_precision")}
    mode = draw(st.sampled_from(MODES))
    for name, kernel in (("hin", fields["ky"]), ("win", fields["kx"])):
        fields[name] = draw(st.integers(kernel if mode == "valid" else 2 - kernel % 2, side))
    most = min(15, fields["in_precision"] + fields["w_precision"])
    return Layer(
        **fields,
        mode=mode,
        relu=draw(st.booleans()),
        out_precision=draw(st.integers(0, most)),
        lanes=draw(st.sampled_from(LANE_COUNTS)),
    )


def test_all_sixty_measured_cases_are_present():
    assert len(ROWS) == 60


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["name"])
def test_equals_the_vendor_rtl(row):
    fields = {key: int(text) if text.isdigit() else text for key, text in row.items()}
    name = fields.pop("name")
    with np.load(MEASURED / "values.npz") as archive:
        *buffers, expected = (
            archive[f"{name}/{part}"]
            for part in ("feature_in", "weights", "out_before", "out_after")
        )
    np.testing.assert_array_equal(conv(Layer(**fields), *buffers), expected)


@settings(max_examples=200)
@given(layers(), arithmetics, kinds, kinds)
def test_equals_python_integers(layer, arithmetic, kind, weights_kind):
    inputs = reference.inputs(layer, kind, weights_kind)
    out = reference.values(layer.out_shape)
    expected = reference.conv(layer, *inputs, out, arithmetic)
    assert conv(layer, *inputs, out, arithmetic=arithmetic) is out
    np.testing.assert_array_equal(out, expected)


@settings(max_examples=150)
@given(layers(channels=80, side=18), kinds, kinds)
def test_larger_layers_equal_int64_sums(layer, kind, weights_kind):
    exactness.check_sums(layer, *reference.inputs(layer, kind, weights_kind))


@pytest.mark.parametrize("name", LAYERS)
def test_every_path_is_exact_on_every_kind_of_data(name):
    exactness.check_every_kind(LAYERS[name])


def test_sums_at_the_edge_of_32_bits_are_exact():
    exactness.check_edge_of_32_bits()


def test_a_sum_beyond_float64_is_exact():
    deep = layer(65535, 1, 255, 1, kx=255, ky=1, lanes=1, mode="valid")
    inputs = (np.full(shape, 32767, np.int16) for shape in (deep.in_shape, deep.weights_shape))
    assert exact_sums(deep, *inputs).item() == 255 * 65535 * 32767**2


@pytest.mark.parametrize("clean", ["feature_in", "weights", "neither"])
def test_unused_input_lanes_count_unless_one_side_is_zero(clean):
    rgb = LAYERS["three channels"]
    inputs = dict(zip(("feature_in", "weights"), reference.inputs(rgb), strict=True))
    for name, array in inputs.items():
        array[..., 3:] = 0
        if name != clean:
            array.flat[-1] = 1000
    exactness.check_sums(rgb, **inputs)


@pytest.mark.parametrize("bits", [32, 33, 40])
def test_the_shortest_window_that_can_wrap_does(bits):
    wrapping = layer(2 ** (bits - 31), 1, 1, 1, 1, lanes=1)
    out = conv(
        wrapping,
        *reference.inputs(wrapping, "lowest"),
        arithmetic=Arithmetic(accumulator_bits=bits),
    )
    assert out.item() < 0


@settings(max_examples=300)
@given(layers(), arithmetics, st.integers(-(2**31), 2**31), st.integers(0, 31), st.integers(-1, 1))
def test_finishing_equals_python_integers(layer, arithmetic, multiple, power, nudge):
    total = (multiple << power) + nudge  # often on or beside a tie
    expected = reference.steps(layer, total, arithmetic)
    assert finishing_steps(layer, total, arithmetic) == expected
    shifted = layer.rescale(layer.activate(layer.wrap(np.array([total]), arithmetic)), arithmetic)
    assert (shifted.item(), layer.saturate(shifted).item()) == expected[2:]


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_the_kernel_rounds_every_tie(rounding):
    scaling = layer(1, 1, 64, 8, 1, lanes=1, in_precision=2, w_precision=0, out_precision=0)
    feature_in = np.arange(-32, 32, dtype=np.int16).reshape(scaling.in_shape)
    inputs = feature_in, np.ones(scaling.weights_shape, np.int16)
    arithmetic = Arithmetic(rounding=rounding)
    out = conv(scaling, *inputs, arithmetic=arithmetic)
    np.testing.assert_array_equal(out, reference.conv(scaling, *inputs, out, arithmetic))


def test_a_new_output_has_zero_in_its_unused_lanes():
    inputs = reference.inputs(SMALL)
    np.full(SMALL.out_shape, -1, np.int16)  # freed at once, and likely to be reused
    assert not conv(SMALL, *inputs)[unused_out_lanes(SMALL)].any()


def test_changed_weights_are_seen():
    feature_in, weights = reference.inputs(SMALL)
    assert conv(SMALL, feature_in, weights).any()
    weights[...] = 0
    assert not conv(SMALL, feature_in, weights).any()


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def backwards(array):
    return np.flip(np.flip(array).copy())


def unaligned(array):
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), np.int16, offset=1).reshape(
        array.shape
    )


def read_only(array):
    return np.frombuffer(array.tobytes(), np.int16).reshape(array.shape)


@pytest.mark.parametrize("name", ["three channels", "a full chunk", "fully connected"])
@pytest.mark.parametrize("store", [strided, backwards, np.asfortranarray, unaligned, read_only])
def test_any_storage_works_without_compiling_again(name, store):
    inputs = reference.inputs(LAYERS[name])
    before = reference.values(LAYERS[name].out_shape)
    out = before.copy() if store is read_only else store(before.copy())
    assert conv(LAYERS[name], *map(store, inputs), out) is out
    np.testing.assert_array_equal(out, conv(LAYERS[name], *inputs, before))
    assert len(compute_blocks.signatures) == len(fill_pixels.signatures) == 1


@pytest.mark.skipif(TILE.channels < 8, reason="Winograd's method needs AVX2")
@pytest.mark.parametrize("each", exactness.WINOGRAD_LAYERS.values(), ids=exactness.WINOGRAD_LAYERS)
def test_only_loud_data_takes_winograds_method(each, monkeypatch):
    calls = []
    monkeypatch.setattr(
        "convsim.cores.conv.kernel.winograd.compute_squares", lambda *_: calls.append(1)
    )
    conv(each, *reference.inputs(each, "12-bit"))
    assert not calls
    conv(each, *reference.inputs(each, "full"))
    assert calls


def test_mapped_files_work(tmp_path):
    inputs = reference.inputs(SMALL)
    mapped = []
    for index, array in enumerate([*inputs, np.zeros(SMALL.out_shape, np.int16)]):
        np.save(tmp_path / f"{index}.npy", array)
        mapped.append(np.load(tmp_path / f"{index}.npy", mmap_mode="r+" if index == 2 else "r"))
    np.testing.assert_array_equal(conv(SMALL, *mapped), conv(SMALL, *inputs))


@pytest.mark.parametrize("name", ["feature_in", "weights", "out"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda array: array.astype(np.int32), "has dtype int32, but it must be int16"),
        (lambda array: array.astype(">i2"), "has dtype >i2, but it must be int16"),
        (np.ravel, r"has shape \(\d+,\), but the layer needs"),
        (np.ndarray.tolist, "is a list, but it must be an int16 NumPy array"),
    ],
)
def test_a_wrong_buffer_is_refused(name, spoil, message):
    feature_in, weights = reference.inputs(SMALL)
    buffers = {
        "feature_in": feature_in,
        "weights": weights,
        "out": conv(SMALL, feature_in, weights),
    }
    buffers[name] = spoil(buffers[name])
    with pytest.raises(InputError, match=f"{name} {message}"):
        conv(SMALL, **buffers)


def test_a_read_only_output_is_refused():
    with pytest.raises(InputError, match="out is read-only"):
        conv(SMALL, *reference.inputs(SMALL), read_only(np.zeros(SMALL.out_shape, np.int16)))


def test_an_output_may_touch_an_input_but_not_overlap_it():
    cube = layer(8, 8, 1, 8, 1)
    memory = reference.values((4 * 64,))
    feature_in, weights = (
        memory[:64].reshape(cube.in_shape),
        memory[192:].reshape(cube.weights_shape),
    )
    before = memory.copy()
    for start, name in ((63, "feature_in"), (129, "weights")):
        with pytest.raises(InputError, match=f"out overlaps {name}"):
            conv(cube, feature_in, weights, memory[start : start + 64].reshape(cube.out_shape))
    np.testing.assert_array_equal(memory, before)
    out = conv(cube, feature_in, weights, memory[64:128].reshape(cube.out_shape))
    np.testing.assert_array_equal(out, conv(cube, feature_in, weights))


@pytest.mark.parametrize("function", [conv, exact_sums])
def test_a_layer_too_large_for_memory_is_refused(function, monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 10**9)
    huge = layer(1, 2048, 2048, 65535, 1, lanes=1)
    inputs = np.zeros(huge.in_shape, np.int16), np.zeros(huge.weights_shape, np.int16)
    with pytest.raises(
        InputError, match=r"the convolution needs .* of memory, but .* is available"
    ):
        function(huge, *inputs)


@pytest.mark.parametrize("store", [np.asarray, backwards])
@pytest.mark.parametrize(
    "large",
    [
        layer(64, 1, 1, 1, 255),
        layer(64, 1, 2000, 1, kx=1, ky=255),
        layer(64, 2000, 1, 1, kx=255, ky=1),
        layer(1, 3000, 3000, 1, lanes=1),
        layer(1, 8, 8, 9, 127, lanes=64),
        layer(3, 1200, 1200, 1, 1),
        layer(1, 128, 128, 1000, 1, lanes=1),
        layer(4096, 1, 1, 4096, 1),
        layer(4097, 3, 3, 257),
    ],
    ids=Layer.describe,
)
def test_extra_memory_is_at_most_twice_the_buffers_plus_16_mb(large, store):
    shapes = large.in_shape, large.weights_shape, large.out_shape
    feature_in, weights, out = (store(np.zeros(shape, np.int16)) for shape in shapes)
    tracemalloc.start()  # sees it all: the kernel allocates nothing
    try:
        conv(large, feature_in, weights, out)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak <= 2 * sum(large.buffer_bytes) + 16_000_000

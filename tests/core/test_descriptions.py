"""Users' own cores: the shipped examples, mistakes in a description, and their stored cases."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import convsim
from convsim import InputError, Layer, Result, find_description, generate_case, judge
from convsim.core.noise import Noise
from convsim.core.raw import RawCall
from convsim.cores.conv.plain import plain_conv

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "examples/cores").glob("*.py"))
BIAS = ROOT / "examples/cores/bias.py"
SIZES = {"chin": 3, "hin": 5, "win": 6, "chout": 10}


def example(name):
    return find_description(ROOT / f"examples/cores/{name}.py")


@pytest.fixture(params=["kernel", "numpy"])
def each_way_to_sum(request, monkeypatch):
    monkeypatch.setattr("convsim.cores.conv.sums.kernel_pays", lambda _: request.param == "kernel")


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_short_and_uses_the_kernel(path, monkeypatch):
    assert len(path.read_text().splitlines()) <= 30
    monkeypatch.setattr("convsim.cores.conv.sums._products_left", 0)
    monkeypatch.delattr("convsim.cores.conv.sums._numpy_sums")
    monkeypatch.delattr("convsim.cores.conv.sums._product_by_product")
    assert generate_case("a", find_description(path)(**SIZES)).shares().in_range > 0.5


@pytest.mark.usefixtures("each_way_to_sum")
@settings(max_examples=40)
@given(seed=st.integers(0, 1 << 30), lanes=st.sampled_from([1, 4, 8]))
def test_the_kernel_and_the_separate_steps_equal_the_plain_loop(seed, lanes):
    class Unchanged(Layer):
        pass

    noise = Noise(seed, "plain")
    layer = Layer.random(noise, lanes, most_steps=1500)
    if max(layer.buffer_bytes) < 1 << 20:
        buffers = [noise.any_magnitude(shape, np.int16) for shape in layer.shapes().values()]
        cases = [convsim.make_case("a", c, *buffers) for c in (layer, Unchanged(**vars(layer)))]
        kernel = convsim.conv(layer, *buffers[:2], buffers[2].copy())
        plain_conv(layer, *buffers)
        assert np.array_equal(kernel, buffers[-1])
        assert all(np.array_equal(case.expected, buffers[-1]) for case in cases)


@pytest.mark.usefixtures("each_way_to_sum")
def test_the_plain_loop_wraps_as_the_kernel_does():
    (case,) = [case for case in convsim.default_suite() if case.name == "accumulator_wrap_3x3"]
    out = case.out_before.copy()
    plain_conv(case.layer, case.feature_in, case.weights, out)
    assert np.array_equal(out, case.expected)


@pytest.mark.usefixtures("each_way_to_sum")
@given(
    dilation=st.integers(1, 6),
    strides=st.tuples(st.integers(1, 5), st.integers(1, 5)),
    mode=st.sampled_from(["same", "valid"]),
    dtype=st.sampled_from([np.int16, np.int32]),
)
def test_dilated_sums_equal_those_of_a_kernel_with_holes(dilation, strides, mode, dtype):
    sizes = {"chin": 3, "hin": 15, "win": 17, "chout": 2, "sy": strides[0], "sx": strides[1]}
    layer = example("dilation")(**sizes, ky=2, kx=3, mode=mode, dilation=dilation)
    noise = Noise(0, "holes")
    features, weights = noise.full_range((3, 15, 17)), noise.full_range((2, 3, 2, 3))
    holed = np.zeros((2, 3, layer.span_y, layer.span_x), np.int16)
    holed[..., ::dilation, ::dilation] = weights
    dense = Layer(**sizes, ky=layer.span_y, kx=layer.span_x, mode=mode)
    sums = layer.sums(features.astype(dtype), weights.astype(dtype))
    assert np.array_equal(sums, dense.sums(features, holed))


def test_limits_refuse_a_call_and_bound_the_suite():
    bounded = example("bounded")
    with pytest.raises(InputError, match="chin is 65, but it is at most 64 in this core"):
        bounded(**SIZES | {"chin": 65})
    with pytest.raises(InputError, match="the input has 4160 words, but the core holds 4096"):
        bounded(**SIZES | {"hin": 64, "win": 65})
    layers = [case.layer for case in convsim.default_suite(ip=bounded)]
    assert (max(layer.chin for layer in layers), max(layer.kx for layer in layers)) == (64, 5)


def test_a_field_with_no_register_cannot_change():
    with pytest.raises(InputError, match="mode is 'valid', but this core has no register"):
        example("explicit_padding")(**SIZES, mode="valid")


HEAD = "import numpy as np\nfrom convsim import *\nclass Mine(Layer):\n"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("    x = (\n", "line 4: '(' was never closed"),
        ("    x = 1\n    y = Scaler('a', 'a', 1)\n", "line 5: NameError: name 'Scaler'"),
        (
            "    ARGUMENTS = (*Layer.ARGUMENTS,\n      Scalar('P', 'pad', 4))\n",
            "line 5: the register P needs a field",
        ),
        ("    ARGUMENTS = Layer.ARGUMENTS[:-2]\n", "line 4: no Buffer in ARGUMENTS has is_output"),
        (
            "    ARGUMENTS = (*Layer.ARGUMENTS, Buffer('B', 'bias', 'int17'))\n",
            "line 4: B has dtype 'int17'",
        ),
        ("    lanes = 4\n    IN_LAYOUT = 'NHWC'\n", "line 5: IN_LAYOUT is 'NHWC'"),
        ("    LIMITS = {'channels': 4}\n", "line 4: LIMITS allows no value of 'channels'"),
        (
            "    def shapes(self): return super().shapes() | {'B': (1,)}\n",
            "line 4: shapes() has 'B'",
        ),
        ("    def finnish(self, s, i): return s\n", "line 4: nothing uses finnish; did you mean"),
        (
            "    def finish(self, sums, inputs):\n        return sums + inputs.bias\n",
            "line 5: AttributeError: there is no buffer 'bias'",
        ),
        ("    LIMITS = {'kx': [1, 3]}\n", "line 4: LIMITS must be like"),
        ("    ARITHMETIC = 32\n", "line 4: ARITHMETIC must be"),
        ("    lanes = 6\n", "line 4: lanes is 6"),
        ("    MODES = ('valid', 'full')\n", "line 4: the mode 'full' needs a padding"),
        ("    MODES = ('valid', 'same', 'full')\n", "line 4: the register mode is too narrow"),
        ("    def limits(self): return self.kx < 4\n", "line 4: limits() must yield"),
        ("    def shapes(self): return {}\n", "line 4: shapes() must give 'feature_in'"),
        ("    def padding(self, span): return span / 2\n", "line 4: padding must give an integer"),
        ("    def activate(self, sums): return sums * 0.1\n", "line 4: activate() must return"),
        ("    def product(self, f, w): return f * w / 4\n", "line 4: product() must return"),
        ("    pad_x = -1\n", "line 3: no layer of the suite"),
        ("    def activate(self):\n        return 0\n", "line 4: activate must take (self, sums)"),
        ("    def finish(self, sums, inputs):\n        pass\n", "line 4: finish() must return"),
        ("    def finish(self, sums, inputs):\n        return sums / 2\n", "line 4: finish() must"),
        ("    def finish(self, sums, inputs):\n        return sums[0]\n", "line 4: finish() must"),
        (
            "    def reference(self, inputs):\n        return {}\n",
            "line 4: reference() must",
        ),
        (
            "    def reference(self, inputs):\n        inputs.weights[:] = 0\n",
            "line 5: ValueError: assignment destination is read-only",
        ),
    ],
)
def test_a_mistake_is_reported_at_its_line(cli, tmp_path, body, message):
    (tmp_path / "mine.py").write_text(HEAD + body)
    outcome = cli("golden", "--ip", tmp_path / "mine.py", "-o", tmp_path / "v")
    assert outcome.status == 2
    assert f"mine.py, {message}" in outcome.err


@pytest.mark.parametrize(
    "is_illegal",
    [
        lambda c: c.chin % 16 or c.chout % 16,
        lambda c: c.hout % 4 or c.wout % 4 or c.chout % 4,
        lambda c: c.in_precision != c.out_precision,
    ],
)
def test_the_suite_is_rounded_up_to_rules_that_no_cut_meets(is_illegal):
    class Tiled(Layer):
        def limits(self):
            return "illegal" if is_illegal(self) else None

    cases = {case.name: case for case in convsim.default_suite(ip=Tiled)}
    assert len(cases) > 70
    assert cases["saturation"].shares().in_range < 1
    assert (cases["same_5x5"].layer.kx, cases["same_5x5"].layer.mode) == (5, "same")
    with pytest.raises(convsim.InputError, match=r"^illegal$"):
        Tiled(chin=1, hin=1, win=1, chout=1)


def test_a_dilation_register_never_holds_zero():
    class Dilated(Layer):
        ARGUMENTS = (*Layer.ARGUMENTS, convsim.Scalar("d", "dilation", 4))
        dilation: int = 1

    assert Dilated.ranges()["dilation"] == range(1, 16)


def test_a_stored_case_stands_alone(tmp_path):
    shutil.copy(BIAS, tmp_path / "gone.py")
    case = generate_case("a", find_description(tmp_path / "gone.py")(**SIZES))
    (folder,) = convsim.write_cases([case], tmp_path / "v")
    (tmp_path / "gone.py").unlink()
    assert "gone" not in (folder / "case.json").read_text()

    alone = convsim.read_case(folder)
    assert isinstance(alone.layer, RawCall)
    assert np.array_equal(alone.bias, case.bias)
    output = case.expected.copy()
    output[-1, ..., 2:] += 1
    assert judge(Result(case=alone, output=output), strict=False).passed
    output[0, 0, 0, 0] += 1
    assert judge(Result(case=alone, output=output), strict=False).mismatches == 1
    assert vars(convsim.read_case(folder, BIAS).layer) == vars(case.layer)
    with pytest.raises(InputError, match="not made for DilatedLayer"):
        convsim.read_case(folder, example("dilation"))


def test_the_stored_version_2_set_opens():
    (case,) = convsim.read_cases(ROOT / "tests/data/formats/vectors-v2", BIAS)
    again = convsim.make_case("a", case.layer, out_before=case.out_before, **case.inputs)
    assert np.array_equal(again.expected, case.expected)


def test_an_edited_signature_is_damage(tmp_path):
    (folder,) = convsim.write_cases([generate_case("a", example("bias")(**SIZES))], tmp_path)
    description = json.loads((folder / "case.json").read_text())
    description["core"]["call"]["unused_spans"][0][0] = 0
    (folder / "case.json").write_text(json.dumps(description))
    with pytest.raises(InputError, match=r"settings in case\.json have changed"):
        convsim.read_case(folder)


def test_a_case_refuses_a_float_expected_output():
    case = generate_case("a", Layer(**SIZES))
    with pytest.raises(InputError, match="expected has dtype float64, but it must be int16"):
        convsim.Case(**vars(case) | {"expected": case.expected + 0.5})


def test_golden_takes_layers_and_tensors_for_a_changed_core(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("l.csv").write_text("name,chin,hin,win,chout\nc,3,9,9,4\n")
    ip = ROOT / "examples/cores/dilation.py"
    (entry,) = cli("golden", "l.csv", "--ip", ip, "--set", "dilation=2", "--json").json["cases"]
    assert entry["layer"]["dilation"] == 2

    np.save("x.npy", np.zeros((3, 4, 4), np.int16))
    np.save("w.npy", np.ones((2, 3, 3, 3), np.int16))
    np.save("b.npy", np.array([7, -9], np.int16))
    command = ["golden", "--ip", BIAS, "--input", "x.npy", "--weights", "w.npy", "--no-relu"]
    assert "--set bias=FILE.npy" in cli(*command).err
    assert cli(*command, "--set", "bias=b.npy").status == 0
    assert convsim.read_case("vectors/x").expected[0, 2, 2, :2].tolist() == [7, -9]

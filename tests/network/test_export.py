"""Exported networks on the virtual board."""

import ast
import json
import subprocess
import sys
import zipfile
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image

from convsim.board import VirtualBoard
from convsim.board.api import installed
from convsim.cores.pool.stream import Pool
from convsim.network import (
    Inputs,
    Runner,
    compile_network,
    export_network,
    read_network,
    write_network,
)
from network.models import EXAMPLE, assert_close, build, make, normal

PICTURES = EXAMPLE / "pictures"
# Before the script: the board's own imports have been made, and no other package is to be had.
ONLY_NUMPY_AND_PILLOW = """
import builtins, runpy, sys
def only(name, globals=None, *more, usual=builtins.__import__, **named):
    allowed = {"numpy", "PIL", "pynq", "convsim_board", *sys.stdlib_module_names}
    is_exported = str((globals or {}).get("__file__")).startswith(sys.path[0])
    if is_exported and name.split(".")[0] not in allowed:
        raise ImportError(name)
    return usual(name, globals, *more, **named)
builtins.__import__ = only
runpy.run_path(sys.path[0] + "/run_network.py", run_name="__main__")
"""


@pytest.fixture(scope="module")
def shapes():
    return compile_network(EXAMPLE / "shapes.onnx", EXAMPLE / "calibration.npy")


@pytest.fixture(autouse=True)
def forget_the_export():
    yield
    for name in [name for name in sys.modules if name.startswith(("convsim_board", "run_network"))]:
        del sys.modules[name]


@contextmanager
def on_board(network, folder, **options):
    """The export's module, and the board's list of calls."""
    export_network(network, folder / "out")
    with installed(VirtualBoard(**options)) as board, pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder / "out")
        yield __import__("run_network"), board.log.calls


def pools(calls):
    return sum(isinstance(call.layer, Pool) for call in calls)


def test_the_script_gives_what_run_gives_with_only_numpy_and_pillow(cli, shapes, tmp_path):
    write_network(shapes, net := tmp_path / "net")
    exported = cli("export", net, "--for", "pynq", "-o", tmp_path / "out")
    assert "needs only NumPy, Pillow and pynq" in exported.out and "pool1, pool2" in exported.out
    (tmp_path / "out/only.py").write_text(ONLY_NUMPY_AND_PILLOW)
    options = PICTURES, "--json", "--labels", EXAMPLE / "labels.txt", "-o"
    board = sys.executable, "-m", "convsim", "board", "--json", tmp_path / "out/only.py", "a.bit"
    done = subprocess.run([*board, *options, tmp_path / "b.npy"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [call["core"] for call in json.loads(done.stdout)["calls"]].count("pool_0") == 8
    ours = cli("run", net, *options, tmp_path / "a.npy").json
    assert json.loads(done.stderr[done.stderr.index("{") :])["inputs"] == ours["inputs"]
    assert (tmp_path / "a.npy").read_bytes() == (tmp_path / "b.npy").read_bytes()


def test_the_board_and_run_both_take_the_float_model_for_an_unusual_input(cli, tmp_path):
    w, x = normal(6, 9), normal(8, 6)
    model = make(("N", 6), "c = MatMul(x, w) y = Relu(c)", w=w - w.mean(0))
    np.save(tmp_path / "x.npy", far := np.stack([x[0], x[1] + 1000]))
    with on_board(build(model, x, tmp_path), tmp_path) as (module, _):
        trace = module.Network("a.bit").trace(far[1:])
    assert trace.is_from_floats
    assert_close(trace.outputs["y"], np.maximum(far[1:] @ (w - w.mean(0)), 0))
    ran = cli("run", tmp_path / "net", tmp_path / "x.npy", "-o", tmp_path / "y.npy")
    assert f"for 16 bits: 1, such as {tmp_path / 'x.npy'}[1]" in ran.out
    assert_close(np.load(tmp_path / "y.npy")[1:], trace.outputs["y"])


def test_a_pil_picture_is_read_as_its_file_is(shapes, tmp_path):
    with Image.open(PICTURES / "triangle.png") as upright:
        exif, pixels = Image.Exif(), np.asarray(upright.convert("L"))
    exif[0x0112] = 3
    Image.fromarray(pixels[::-1, ::-1]).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray(pixels * np.uint16(257)).save(tmp_path / "deep.png")
    runner = Runner(shapes)
    expected = runner.run(Image.fromarray(pixels))["scores"]
    for name in "turned.png", "deep.png":
        with Image.open(tmp_path / name) as picture:
            np.testing.assert_array_equal(runner.run(picture)["scores"], expected)
            np.testing.assert_array_equal(runner.submit(picture).result()["scores"], expected)


def test_the_script_replaces_only_an_earlier_output(cli, shapes, tmp_path):
    export_network(shapes, tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    script = "board", tmp_path / "run_network.py"
    with zipfile.ZipFile(tmp_path / "design.xsa", "w") as archive:
        archive.writestr("design.bit", "mine")
    for name in "notes.txt", "weights.npy", "design.xsa":
        before = (tmp_path / name).read_bytes()
        assert cli(*script, "a.bit", PICTURES, "-o", tmp_path / name).status == 2
        assert (tmp_path / name).read_bytes() == before
    assert cli(*script, PICTURES / "cross.png", PICTURES).status == 2  # no bitstream
    for name in 2 * ["scores.npy", "scores.npz"]:
        assert cli(*script, "a.bit", PICTURES, "-o", tmp_path / name).status == 0


def test_the_code_keeps_to_python_3_6(shapes, tmp_path):
    export_network(shapes, tmp_path)
    newer = {"dataclasses", "cached_property", "cache", "removeprefix", "removesuffix", "pairwise"}
    for path in tmp_path.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 6))):
            assert getattr(node, "attr", getattr(node, "module", None)) not in newer, path
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "zip":
                assert not node.keywords, path
            # Python 3.6 evaluates these, and has no list[int] and no `int | None`.
            notes = [getattr(node, "returns", None)]
            notes += [node.annotation] if isinstance(node, ast.arg) else []
            if isinstance(node, ast.Module | ast.ClassDef):
                notes += [each.annotation for each in node.body if isinstance(each, ast.AnnAssign)]
            for note in filter(None, notes):
                is_plain = isinstance(note, ast.Constant | ast.Name | ast.Attribute)
                assert is_plain or ast.unparse(note) == "IO[bytes]", (path, note.lineno)


def test_the_class_takes_pictures_and_loud_and_quiet_inputs_now_or_later(shapes, tmp_path):
    runner = Runner(shapes)
    (batch,) = Inputs([PICTURES / "cross.png"], shapes.program.source)
    requests = [batch.pictures[0], normal(1, 1, 16, 16) * 12, batch.tensor / 4096, batch.tensor]
    assert all(map(any, zip(*runner.trace(requests[1]).overflows.values(), strict=True)))
    with on_board(shapes, tmp_path) as (module, _):
        network = module.Network("design.bit")
        later = [network.submit(request) for request in requests]
        for request, future in zip(requests, later, strict=True):
            expected = runner.run(request)["scores"]
            np.testing.assert_array_equal(network.run(request)["scores"], expected)
            np.testing.assert_array_equal(future.result()["scores"], expected)


@pytest.mark.parametrize("lanes", [4, 16])
def test_a_core_with_other_lanes_is_refused(shapes, tmp_path, lanes):
    refusal = pytest.raises(ValueError, match="stock convolution with K = 8")
    with on_board(shapes, tmp_path, lanes=lanes) as (module, _), refusal:
        module.Network("design.bit")


@pytest.mark.parametrize(
    ("body", "shape", "calls"),
    [
        ("y = MaxPool<kernel_shape=[2,3], strides=[2,3]>(a)", (2, 3, 7, 10), 1),
        ("b = LeakyRelu(a) y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(b)", (1, 3, 6, 6), 1),
        ("b = Tanh(a) y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(b)", (1, 3, 6, 6), 0),
        ("y = MaxPool<kernel_shape=[2,2]>(a)", (1, 3, 6, 6), 0),
        ("y = MaxPool<kernel_shape=[5,5], strides=[5,5]>(a)", (1, 3, 10, 10), 0),
        ("y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(a)", (1, 3, 2, 256), 0),
        ("y = MaxPool<kernel_shape=[2,2], strides=[2,2], ceil_mode=1>(a)", (1, 3, 5, 5), 0),
        ("y = MaxPool<kernel_shape=[3,3], strides=[3,3], pads=[1,1,0,0]>(a)", (1, 3, 6, 6), 0),
        (
            'y = MaxPool<kernel_shape=[2,2], strides=[2,2], auto_pad="SAME_LOWER">(a)',
            (1, 3, 5, 5),
            0,
        ),
    ],
)
def test_pools_go_to_the_pool_core_only_where_it_is_exact(tmp_path, body, shape, calls):
    x, weights = normal(*shape), {"w": normal(11, 3, 1, 1), "c": normal(11)}
    network = build(make(shape, f"a = Conv(x, w, c) {body}", **weights), x, tmp_path)
    with on_board(network, tmp_path) as (module, made):
        assert_close(module.Network("a.bit").run(x)["y"], Runner(network).run(x)["y"], 1e-6)
        assert pools(made) == calls


def test_a_short_dma_splits_a_pool_and_a_design_may_have_none(shapes, tmp_path):
    picture = Image.fromarray(np.load(EXAMPLE / "calibration.npy")[0])
    expected = Runner(shapes).run(picture)["scores"]
    with on_board(shapes, tmp_path) as (module, calls):
        overlay = sys.modules["pynq"].Overlay("a.bit")
        overlay.axi_dma_0.buffer_max_size = 2047  # less than a lane group of the first pool
        np.testing.assert_array_equal(module.Network(overlay).run(picture)["scores"], expected)
        assert [call.layer.groups for call in calls if isinstance(call.layer, Pool)] == [1, 1]
        del overlay.ip_dict["pool_0"]
        np.testing.assert_array_equal(module.Network(overlay).run(picture)["scores"], expected)
        assert pools(calls) == 2


@pytest.mark.parametrize("opset", [13, 18])
def test_means_give_the_same_bits_as_in_run(tmp_path, opset):
    x, body = (
        normal(1, 3, 29, 31),
        "a = Conv(x, w) b = Tanh(a) y = GlobalAveragePool(x) z = ReduceMean(x)",
    )
    network = build(
        make(x.shape, body, outputs="b y z", opset=opset, w=normal(2, 3, 1, 1)), x, tmp_path
    )
    with on_board(network, tmp_path) as (module, _):
        ours, theirs = module.Network("a.bit").run(x), Runner(network).run(x)
    np.testing.assert_array_equal(
        [*ours["y"].flat, *ours["z"].flat], [*theirs["y"].flat, *theirs["z"].flat]
    )


def whole(*values):
    return np.int64(values)


CONSTANTS = {
    **{"zero": whole(0), "one": whole(1), "two": whole(2), "back": whole(-1), "far": whole(-99)},
    **{
        "sides": whole(2, 3),
        "flat": whole(0, 4, -1),
        "cut": whole(1, 3),
        "size": whole(1, 4, 9, 12),
    },
    **{"rim": whole(0, 0, 1, 2, 0, 0, 2, 1), "twice": np.float32([1, 1, 2, 2])},
    **{"low": np.float32(-0.5), "high": np.float32(0.7), "middle": np.int8(3)},
    "twenty": np.float32(20),
    **{"k": normal(6, 2, 3, 2), "g": normal(4) ** 2 + 0.1, "m": normal(8, 3), "s": normal(4, 1, 1)},
}


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (18, "b = Sigmoid(a) c = Mul(a, b) d = HardSwish(c) e = HardSigmoid(d) y = Add(e, a)"),
        (18, "b = Clip(a, low, high) c = Mish(b) d = PRelu(c, s) e = Exp(d) y = Div(a, e)"),
        (18, "b = Sub(a, twenty) y = Sigmoid(b)"),
        (18, "b = Softplus(a) c = Sqrt(b) d = Log(c) e = Abs(d) f = Pow(e, high) y = Max(f, a, b)"),
        (18, "b = ReduceMean(a, sides) c = GlobalAveragePool(a) d = ReduceMax(a) y = Sum(b, c, d)"),
        (18, "y = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(a)"),
        (18, 'y = MaxPool<kernel_shape=[2,2], auto_pad="SAME_UPPER">(a)'),
        (18, "y = MaxPool<kernel_shape=[3,2], strides=[2,3], ceil_mode=1, dilations=[1,2]>(a)"),
        (18, "y = AveragePool<kernel_shape=[3,3], pads=[1,0,1,1]>(a)"),
        (18, "b = Reshape(a, flat) c = Transpose<perm=[0,2,1]>(b) y = Softmax<axis=1>(c)"),
        (
            18,
            "b, c = Split<axis=1>(a, cut) d, e = Split<axis=1, num_outputs=2>(c)"
            " y = Concat<axis=1>(e, b, d)",
        ),
        (18, "b = Slice(a, back, far, two, back) c = Unsqueeze(b, back) y = Squeeze(c, zero)"),
        (18, 'b = Pad(a, rim, high) y = Pad<mode="reflect">(b, rim)'),
        (18, "b = Resize(a, , twice) c = Resize(b, , , size) y = Flatten(c)"),
        (
            18,
            "b, c = TopK(a, two) d = GatherElements<axis=3>(a, c) e = Cast<to=1>(c) y = Mul(d, e)",
        ),
        (18, "b = Tanh(a) c = BatchNormalization(b, g, g, g, g) y = SpaceToDepth<blocksize=2>(c)"),
        (18, "b = QuantizeLinear(a, high, middle) y = DequantizeLinear(b, high, middle)"),
        (18, "b = Tanh(a) [pinned] y = Conv<group=2, strides=[2,1], pads=[1,0,1,1]>(b, k)"),
        (18, "b = Tanh(a) [pinned] y = MatMul(b, m)"),
        (
            9,
            "b = Upsample(a, twice) c = Clip<max=0.5>(b)"
            " y = Slice<starts=[1], ends=[3], axes=[1]>(c)",
        ),
        (10, "b = Resize(a, twice) c = ReduceMean<axes=[2,3], keepdims=0>(b) y = Softmax(c)"),
    ],
)
def test_host_operators_need_only_numpy(tmp_path, opset, body):
    x = normal(1, 3, 6, 8)
    model = make(x.shape, f"a = Conv(x, w) {body}", opset=opset, w=normal(4, 3, 1, 1), **CONSTANTS)
    network = build(model, x, tmp_path, host=["pinned"] * ("pinned" in body), tolerance=1)
    assert export_network(network, tmp_path / "out").needs_runtime == []
    with on_board(network, tmp_path) as (module, _):
        ours, theirs = module.Network("a.bit").run(x)["y"], Runner(network).run(x)["y"]
    np.testing.assert_allclose(ours, theirs, 1e-5, 1e-6, strict=True)


@pytest.mark.parametrize(
    ("opset", "body", "needed"),
    [
        (17, "b = Erf(a) y = Relu(b)", "Erf"),
        (17, 'y = Resize<mode="linear">(a, , twice)', "Resize"),
        (11, "y = Softmax(a)", "Softmax"),  # then over all the later axes together
    ],
)
def test_other_operators_use_onnx_runtime_and_export_says_so(cli, tmp_path, opset, body, needed):
    x = normal(1, 3, 6, 8)
    model = make(x.shape, f"a = Conv(x, w) {body}", opset=opset, w=normal(4, 3, 1, 1), **CONSTANTS)
    network = build(model, x, tmp_path, tolerance=1)
    exported = cli("export", tmp_path / "net", "--for", "pynq", "-o", tmp_path / "out")
    assert (
        f"needs ONNX Runtime, which 32-bit Zynq boards do not have, for: {needed}." in exported.out
    )
    with on_board(network, tmp_path) as (module, _), pytest.MonkeyPatch.context() as patch:
        np.testing.assert_array_equal(
            module.Network("a.bit").run(x)["y"], Runner(network).run(x)["y"]
        )
        patch.setitem(sys.modules, "onnxruntime", None)
        with pytest.raises(
            RuntimeError, match=f"ONNX Runtime, which is not installed, for {needed}"
        ):
            module.Network("a.bit")


def test_a_network_of_the_first_format_is_exported(tmp_path):
    network = read_network(EXAMPLE.parents[1] / "tests/data/formats/network-v1.net")
    (batch,) = Inputs([PICTURES / "cross.png"], network.program.source)
    with on_board(network, tmp_path) as (module, _):
        scores = module.Network("a.bit").run(batch.tensor)["scores"]
    np.testing.assert_array_equal(scores * 2**9, [[-2970, -6066, 451, 7321]])


def test_refusals(cli, shapes, tmp_path):
    write_network(shapes, net := tmp_path / "net")
    for arguments, message in [
        ((net, "--for", "sdk"), "only with --for pynq"),
        ((net, "--for", "pynq", "--lanes", 4), "--lanes is for a folder of vectors"),
        ((EXAMPLE / "shapes.onnx", "--for", "pynq"), "convsim compile makes one"),
    ]:
        refused = cli("export", *arguments, "-o", tmp_path / "out")
        assert (refused.status, message in refused.err) == (2, True), refused.err
    assert not (tmp_path / "out").exists()


def test_the_script_keeps_its_inputs(cli, shapes, tmp_path):
    export_network(shapes, tmp_path)
    np.save(data := tmp_path / "x.npy", np.zeros((2, 16, 16), np.uint8))
    refused = cli("board", tmp_path / "run_network.py", "a.bit", data, "-o", data)
    assert refused.status == 2 and "is an input" in refused.err
    assert np.load(data).shape == (2, 16, 16)

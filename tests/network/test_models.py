"""Several inputs, custom operators, requests in the background, and other devices."""

import shutil
import threading
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import onnxruntime_extensions
import pytest
from PIL import Image

import convsim_hls
from convsim.network import Inputs, Runner, read_network
from convsim.network.portable import samples
from convsim.network.runner import golden
from convsim.support.errors import InputError
from network.models import EXAMPLE, assert_close, build, make, normal, places, save

FLOAT = onnx.TensorProto.FLOAT


def three_inputs():
    body = "a = Conv(x, w) b = Flatten(a) c = MatMul(extra, v) d = Add(b, c) y = Mul(d, gain)"
    model = make(("N", 3, 4, 4), body, w=normal(5, 3, 4, 4, scale=0.1), v=normal(6, 5, scale=0.3))
    for name, shape in ("extra", ["N", "width"]), ("gain", []):
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, FLOAT, shape))
    return model


def test_several_inputs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, pixels = (
        three_inputs(),
        np.random.default_rng(0).integers(0, 256, (7, 4, 4, 3), np.uint8),
    )
    Path("pictures").mkdir()
    for index, each in enumerate(pixels):
        Image.fromarray(each).save(f"pictures/{index}.png")
    rest = {"extra": normal(7, 6), "gain": np.array(2.5, np.float32)}
    np.savez("rest.npz", **rest)
    np.savez("all.npz", x=pixels, **rest)
    np.save("short.npy", normal(3, 6))
    for name, values in rest.items():
        np.save(name, values)
    calibration = "--calibration", "pictures", "--calibration", "rest.npz"
    compiled = cli("compile", save(model, tmp_path), *calibration, "-o", "net", "--json").json
    assert [each["shape"] for each in compiled["inputs"]] == [[1, 3, 4, 4], [1, 6], []]
    assert len(read_network("net").program.core_steps) == 2
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (expected,) = session.run(None, {"x": np.float32(pixels.transpose(0, 3, 1, 2) / 255)} | rest)
    for given in ["all.npz"], ["gain=gain.npy", "x=pictures", "extra=extra.npy"]:
        assert cli("run", "net", *given, "--compare", "-o", "y.npy").status == 0
        assert_close(np.load("y.npy"), expected)
    cli("export", "net", "--for", "pynq", "-o", "out")
    assert cli("board", "out/run_network.py", "a.bit", "all.npz", "-o", "z.npy").status == 0
    assert_close(np.load("z.npy"), np.load("y.npy"), 1e-6)
    for given, message in [
        (["pictures"], "nothing is given for the input extra"),
        (["all.npz", "extra=short.npy"], "extra has 10 samples, but 7 go with those of x"),
        (["all.npz", "extar=short.npy"], "the inputs are named x, extra, gain"),
        (["pictures", "extra=extra.npy", "gain=rest.npz", "-o", "extra.npy"], "is an input"),
    ]:
        assert message in cli("run", "net", *given).err


def test_custom_operators(cli, tmp_path):
    x, w, library = (
        normal(1, 3, 4, 4),
        normal(3, 3, 1, 1),
        onnxruntime_extensions.get_library_path(),
    )
    body = "a = Conv(x, w) n, p = ai.onnx.contrib.NegPos(a) b = Sub(p, n) y = Conv(b, w)"
    model = make(x.shape, body, w=w)
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.contrib", 1))
    np.save(data := tmp_path / "x.npy", x)
    net, out = tmp_path / "net", tmp_path / "y.npy"
    compiling = "compile", save(model, tmp_path), "--calibration", data, "-o", net
    assert "give its library with --custom-ops" in cli(*compiling).err
    assert "is not a library" in cli(*compiling, "--custom-ops", data).err
    assert cli(*compiling, "--custom-ops", library).status == 0
    assert places(read_network(net).program) == ["Conv", "host:ai.onnx.contrib.NegPos+Sub", "Conv"]
    assert cli("run", net, data).status == 2  # a network never names code to load
    assert cli("run", net, data, "--custom-ops", library, "--compare", "-o", out).status == 0
    mix = "oc,nchw->nohw", w[..., 0, 0]
    assert_close(np.load(out), expected := np.einsum(*mix, np.abs(np.einsum(*mix, x))))
    exported = cli("export", net, "--for", "pynq", "-o", tmp_path / "out", "--custom-ops", library)
    assert "for: ai.onnx.contrib.NegPos" in exported.out
    script = tmp_path / "out/run_network.py", "a.bit", data, "-o", out
    out.unlink()
    assert cli("board", *script, "--custom-ops", library).status == 0
    assert_close(np.load(out), expected)


def test_requests_return_at_once_keep_their_data_and_report_their_own_errors(tmp_path):
    x, may_go = normal(1, 4), threading.Event()
    network = build(make(x.shape, "y = MatMul(x, w)", w=normal(4, 3)), x, tmp_path)
    expected = Runner(network).run(x)["y"]
    runner = Runner(network, lambda call: may_go.wait(30) and golden(call))
    first, wrong, last = runner.submit(x), runner.submit(x[:, :3]), runner.submit({"x": x})
    x[...] = 0
    assert not first.done()
    may_go.set()
    np.testing.assert_array_equal([last.result()["y"], first.result()["y"]], [expected] * 2)
    with pytest.raises(InputError, match="the network takes 1 x 4"):
        wrong.result()


def test_the_next_inputs_are_read_while_one_runs_but_not_all(tmp_path, monkeypatch):
    x, read = normal(40, 4), threading.Semaphore(0)
    network = build(make((1, 4), "y = MatMul(x, w)", w=normal(4, 3)), x, tmp_path)
    monkeypatch.setattr(samples, "_VALUES_FOR_THREADS", 4)
    prepare = samples.prepare
    monkeypatch.setattr(samples, "prepare", lambda *given: read.release() or prepare(*given))
    batches = iter(Inputs([tmp_path / "data.npy"], network.program.source))
    first = next(batches)
    assert all(read.acquire(timeout=30) for _ in range(7)) and not read.acquire(timeout=0.05)
    np.testing.assert_array_equal(np.concatenate([b.tensor for b in (first, *batches)]), x)


@pytest.fixture
def shapes(cli, tmp_path):
    options = "--calibration", EXAMPLE / "calibration.npy", "-o", tmp_path / "net"
    cli("compile", EXAMPLE / "shapes.onnx", *options)
    return "run", tmp_path / "net", EXAMPLE / "pictures/cross.png"


@pytest.mark.tools
@pytest.mark.parametrize("device", ["csim", "rtl"])
def test_the_example_runs_whole_on_a_device(cli, shapes, device):
    expected, found = cli(*shapes, "--json").json, cli(*shapes, "--device", device, "--json").json
    assert (found["inputs"], found["device"]["calls"]) == (expected["inputs"], 3)
    assert bool(found["device"]["cycles"]) == (device == "rtl")


@pytest.mark.tools
def test_the_first_call_that_differs_is_named(cli, shapes, tmp_path):
    (source := tmp_path / "source").mkdir()
    for name in "conv.cpp", "conv.h":
        shutil.copy(Path(convsim_hls.__file__).parent / "cpp" / name, source)
    text = (source / "conv.cpp").read_text()
    (source / "conv.cpp").write_text(text.replace("relu && sum < 0", "sum < 0"))
    failed = cli(*shapes, "--source", source, "-o", tmp_path / "y.npy")
    assert failed.status == 1 and not (tmp_path / "y.npy").exists()
    assert "cross.png, call 3 differs: " in failed.out and "reproduced exactly by" in failed.out
    assert cli(*shapes, "--source", source, "--json").json["first_wrong_call"]["number"] == 3

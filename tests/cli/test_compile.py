import shutil

import numpy as np
import pytest
from PIL import Image

from convsim.network import Preprocessing, read_network
from convsim.vectors import read_cases
from network.models import EXAMPLE, make, normal, save

MODEL, CALIBRATION = EXAMPLE / "shapes.onnx", EXAMPLE / "calibration.npy"


@pytest.fixture
def compile_to(cli, tmp_path):
    def run(*options, model=MODEL, calibration=CALIBRATION, net=tmp_path / "网 络"):
        return cli("compile", model, "--calibration", calibration, "-o", net, *options)

    return run


def test_shows_places_precisions_and_cycles(compile_to):
    outcome = compile_to()
    rows = {line.split()[0]: " ".join(line.split()) for line in outcome.out.splitlines() if line}
    assert rows["conv1"].startswith("conv1 Conv core 13, 14, 11 1 129,721 8x16x16 -> 7x16x16")
    assert rows["relu1"] == "relu1 Relu core fused into conv1"
    assert rows["pool1"] == "pool1 MaxPool host"
    assert rows["total"] == "total 3 203,867"
    assert "Host time is not included" in outcome.out


@pytest.mark.parametrize("options", [(), ("--lanes", 4), ("--read-latency", 20)])
def test_latency_counts_the_same_calls_from_the_model_or_the_net(
    cli, compile_to, tmp_path, options
):
    compiled = compile_to("--json", *options).json
    cycles = {node["name"]: node["cycles"] for node in compiled["nodes"] if "cycles" in node}
    for source in (MODEL, tmp_path / "网 络"):
        report = cli("latency", source, "--json", *options).json
        assert {layer["name"]: layer["cycles"] for layer in report["layers"]} == cycles
        assert report["total_cycles"] == compiled["total_cycles"]
    assert "compiled for" in cli("latency", tmp_path / "网 络", "--lanes", 16).err


def test_golden_uses_the_geometry_of_the_calls(cli, compile_to, tmp_path):
    compile_to()
    calls = read_network(tmp_path / "网 络").program.named_layers()
    for source in (MODEL, tmp_path / "网 络"):
        assert cli("golden", source, "-o", tmp_path / "set").status == 0
        written = {case.name: case.layer.describe() for case in read_cases(tmp_path / "set")}
        assert written == {name: layer.describe() for name, layer in calls}


def test_says_why_a_convolution_stays_on_the_host(compile_to, tmp_path):
    model = save(make((1, 1, 300), "y = Conv(x, w)", w=normal(1, 1, 256)), tmp_path)
    np.save(tmp_path / "x.npy", normal(2, 1, 300))
    outcome = compile_to(model=model, calibration=tmp_path / "x.npy")
    assert outcome.status == 0
    assert "kx is 256, but the Kx register holds at most 255" in outcome.out


def test_preprocessing_is_stored_and_the_crop_fixes_open_sizes(compile_to, tmp_path):
    model = save(make(("N", 3, "H", "W"), "y = Conv(x, w)", w=normal(2, 3, 3, 3)), tmp_path)
    files = {"model": model, "calibration": EXAMPLE / "pictures"}
    assert "--input-shape" in compile_to(**files).err
    options = "--resize 12 --crop 8x10 --channel-order bgr --mean 1,2,3 --scale 1/4"
    assert compile_to(*options.split(), **files).status == 0
    source = read_network(tmp_path / "网 络").program.source
    assert source.shape == (1, 3, 8, 10)
    assert source.preprocessing == Preprocessing(
        resize=(12,), channel_order="bgr", mean=(1, 2, 3), scale=(0.25,)
    )


def test_a_model_that_takes_bytes_gets_whole_pixels(cli, compile_to, tmp_path):
    model = make((1, 16, 16, 1), "f = Cast<to=1>(x) y = MatMul(f, w)", w=np.float32([[1]]))
    model.graph.input[0].type.tensor_type.elem_type = 2
    assert compile_to("--resize", 16, model=save(model, tmp_path)).status == 0
    picture = EXAMPLE / "pictures" / "cross.png"
    cli("run", tmp_path / "网 络", picture, "-o", tmp_path / "y.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy").squeeze(), Image.open(picture))


def test_the_same_inputs_give_the_same_file(compile_to, tmp_path):
    compile_to(net=tmp_path / "a")
    compile_to(net=tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    ("options", "files", "message"),
    [
        (("--mean", "a"), {}, "--mean is 'a', but it takes numbers"),
        (("--scale", "1/0"), {}, "--scale is '1/0'"),
        (("--scale", "nan"), {}, "must be finite"),
        (("--resize", "0"), {}, "--resize is '0'"),
        (("--crop", "8"), {}, "is ? x 1 x 16 x 16, so it cannot be ? x 1 x 8 x 8"),
        (("--input-shape", "16"), {}, "so it cannot be 16"),
        (("--headroom", "9"), {}, "headroom is 9"),
        (("--tolerance", "tight"), {}, "--tolerance is 'tight', but it takes a share"),
        (("--tolerance", "-1"), {}, "tolerance is -1.0"),
        (("--host", "conv3"), {}, "no node conv3 to pin; the nearest names are conv2, conv1"),
        (("--lanes", "5"), {}, "lanes is 5"),
        ((), {"model": EXAMPLE / "labels.txt"}, "labels.txt is not an ONNX model"),
        ((), {"model": EXAMPLE / "absent.onnx"}, "absent.onnx: No such file"),
        ((), {"calibration": EXAMPLE / "absent"}, "absent: No such file"),
        ((), {"calibration": EXAMPLE / "labels.txt"}, "cannot be read as a picture"),
    ],
)
def test_bad_input_leaves_the_old_file(compile_to, tmp_path, options, files, message):
    old = (EXAMPLE.parents[1] / "tests/data/formats/network-v1.net").read_bytes()
    (tmp_path / "网 络").write_bytes(old)
    outcome = compile_to(*options, **files)
    assert (outcome.status, (tmp_path / "网 络").read_bytes()) == (2, old)
    assert message in outcome.err


def test_the_model_is_never_overwritten(compile_to, tmp_path):
    copy = tmp_path / "m.onnx"
    copy.write_bytes(MODEL.read_bytes())
    assert compile_to(model=copy, net=copy).status == 2
    assert copy.read_bytes() == MODEL.read_bytes()


def test_calibration_and_weight_files_are_never_overwritten(compile_to, tmp_path):
    pictures = shutil.copytree(EXAMPLE / "pictures", tmp_path / "pictures")
    external = {"save_as_external_data": True, "location": "w.data", "size_threshold": 0}
    model = save(make((1, 1, 4, 4), "y = Conv(x, w)", w=normal(1, 1, 3, 3)), tmp_path, **external)
    for target in (pictures / "cross.png", tmp_path / "w.data"):
        before = target.read_bytes()
        outcome = compile_to(model=model, calibration=pictures, net=target)
        assert (outcome.status, "will not be overwritten" in outcome.err) == (2, True)
        assert target.read_bytes() == before


def test_a_tighter_tolerance_costs_cycles_and_says_so(compile_to):
    plain, tight = compile_to("--json").json, compile_to("--json", "--tolerance", "0.012%").json
    assert (plain["repair_cycles"], plain["core_share"]) == (0, 1)
    assert tight["error"] <= tight["tolerance"] < plain["error"] <= plain["tolerance"]
    extra = tight["repair_cycles"]
    assert extra == tight["total_cycles"] + tight["moved_cycles"] - plain["total_cycles"] > 0
    assert f"low bits, for {extra:,} more cycles" in compile_to("--tolerance", 1.2e-4).out


def test_a_tolerance_that_cannot_be_reached_fails_and_names_the_layer(compile_to, tmp_path):
    body = "[steep] a = MatMul(x, w) s = Sin(a) [mild] y = MatMul(s, v)"
    model = save(make(("N", 4), body, w=normal(4, 4, scale=1e3), v=normal(4, 3)), tmp_path)
    np.save(tmp_path / "x.npy", normal(20, 4))
    files = {"model": model, "calibration": tmp_path / "x.npy"}
    failed = compile_to("--no-host-fallback", **files)
    assert (failed.status, "steep adds the most" in failed.out) == (1, True)
    assert compile_to("--no-host-fallback", "--json", **files).json["layer"] == "steep"
    assert not (tmp_path / "网 络").exists()
    assert "Moved to the host, as no repair was enough: steep." in compile_to(**files).out


def test_nodes_can_be_pinned_to_the_host(compile_to):
    nodes = compile_to("--json", "--host", "conv2", "--host", "relu1").json["nodes"]
    assert [node["name"] for node in nodes if node["where"] == "core"] == ["conv1", "fc"]
    outcome = compile_to("--host", "conv1", "--host", "conv2", "--host", "fc")
    assert outcome.out.startswith("Nothing in this model runs on the core")
    assert "0 ns" not in outcome.out

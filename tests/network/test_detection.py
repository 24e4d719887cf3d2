import numpy as np
import pytest
from PIL import Image, ImageDraw

from convsim.network import Detector, Preprocessing
from convsim.network.portable.detection import suppress
from convsim.network.program import HostStep, NetworkInput, Program
from convsim.support.errors import InputError
from network.models import float_outputs, make, save

SIDE = 64


def square_finder():
    """A detector in yolov8's layout, of red and blue squares that are 12 pixels wide."""
    weights = np.zeros((2, 3, 12, 12), np.float32)
    weights[0, 0], weights[0, 2], weights[1, 2], weights[1, 0] = np.float32([1, -1, 1, -1]) / 6
    centres = np.indices((53, 53))[::-1].reshape(1, 2, -1) + 6
    boxes = np.concatenate([centres, np.full_like(centres, 12)], 1).astype(np.float32)
    body = "a = Conv(x, w, b) s = Sigmoid(a) r = Reshape(s, to) y = Concat<axis=1>(boxes, r)"
    to, bias = np.int64([1, 2, -1]), np.float32([-20, -20])
    return make((1, 3, SIDE, SIDE), body, w=weights, b=bias, to=to, boxes=boxes)


def scene(path, size, *squares):
    picture = Image.new("RGB", size, "grey")
    for colour, (left, top, right, bottom) in squares:
        ImageDraw.Draw(picture).rectangle((left, top, right - 1, bottom - 1), colour)
    path.parent.mkdir(exist_ok=True)
    picture.save(path)


WIDE = [("red", (20, 8, 68, 56)), ("blue", (160, 60, 208, 108))]
TALL = [("blue", (10, 90, 34, 114))]


def test_boxes_are_in_the_pictures_own_pixels_and_are_drawn(cli, tmp_path):
    scene(tmp_path / "seen/a.png", (64, 64), ("red", (5, 5, 17, 17)), ("blue", (30, 9, 42, 21)))
    scene(tmp_path / "new/empty.png", (90, 50))
    scene(tmp_path / "new/tall.png", (64, 128), *TALL)
    scene(tmp_path / "new/wide.png", (256, 128), *WIDE)
    (tmp_path / "labels").write_text("red\n蓝色\n", encoding="utf-8")
    model, net, drawn = square_finder(), tmp_path / "net", tmp_path / "drawn"
    options = "--calibration", tmp_path / "seen", "--letterbox", "-o", net
    assert "letterbox" in cli("compile", save(model, tmp_path), *options).out
    options = tmp_path / "new", "--labels", tmp_path / "labels"
    document = cli("run", net, *options, "--draw", drawn, "--json").json
    empty, tall, wide = (each["detections"] for each in document["inputs"])
    assert (document["layout"], empty) == ("yolov8", [])
    wide.sort(key=lambda each: each["class_index"])
    assert [each["label"] for each in wide + tall] == ["red", "蓝色", "蓝色"]
    assert [tuple(each["box"]) for each in wide + tall] == [box for _, box in WIDE + TALL]

    with Image.open(tmp_path / "new/wide.png") as picture:
        boxed = np.full((SIDE, SIDE, 3), 114, np.float32)
        boxed[16:48] = picture.resize((64, 32), Image.Resampling.BILINEAR)
        (floats,) = float_outputs(model, boxed.transpose(2, 0, 1)[None] / 255)
        np.testing.assert_allclose([e["score"] for e in wide], floats[0, 4:].max(1), atol=1e-3)
        with Image.open(drawn / "00002-wide.png") as result:
            changed = (np.asarray(result) != np.asarray(picture)).any(2)
    assert changed[108, 160:208].all() and changed[60:108, 208].all()
    assert not changed[70:100, 170:200].any() and not changed[112:].any()
    table = cli("run", net, *options, "--detect").out
    assert "160.0  60.0  208.0   108.0  蓝色" in table and "none" in table

    cli("export", net, "--for", "pynq", "-o", tmp_path / "out")
    script = tmp_path / "out/run_network.py", "a.bit"
    assert cli("board", *script, *options, "--draw", tmp_path / "there").status == 0
    assert (tmp_path / "there/00002-wide.png").read_bytes() == (
        drawn / "00002-wide.png"
    ).read_bytes()


def detector(outputs=("y",), steps=None, **options):
    source = NetworkInput(
        tensor="x", shape=(1, 3, SIDE, SIDE), dtype="float32", preprocessing=steps
    )
    step = HostStep(name="host", nodes=(), results=outputs)
    program = Program(lanes=8, source=source, outputs=outputs, batch_axes={}, steps=(step,))
    return Detector(program, **options)


def rows(count, index, *values):
    table = np.zeros((1, count, len(values)), np.float32)
    table[0, :, :2] = 30
    table[0, index] = values
    return table


def logit(share):
    return np.log(share / (1 - share))


# In each, a box of class 1 and score 0.72, from (16, 30) to (40, 42).
YOLOX = rows(84, 64 + 2 * 4 + 1, 0.75, 0.25, np.log(1.5), np.log(0.75), 0.9, 0.1, 0.8)
YOLOX[0, :64, :2] = 0.5
FINE, COARSE = np.full((1, 14, 4, 4), -9, np.float32), np.full((1, 14, 2, 2), -9, np.float32)
FINE[0, 7:, 2, 1] = logit(0.75), logit(0.25), np.log(2), 0, logit(0.9), 0, logit(0.8)


@pytest.mark.parametrize(
    ("layout", "outputs", "anchors"),
    [
        ("yolov5", [rows(252, 7, 28, 36, 24, 12, 0.9, 0.1, 0.8)], None),
        ("yolov5", [rows(84, 7, 28, 36, 24, 12, 0.9, 0.1, 0.8)], None),
        ("yolov8", [rows(84, 7, 28, 36, 24, 12, 0.3, 0.72).transpose(0, 2, 1)], None),
        ("yolov10", [rows(300, 0, 16, 30, 40, 42, 0.72, 1)], None),
        ("yolov10", [rows(1, 0, 16, 30, 40, 42, 0.72, 1)[0]], None),
        ("yolov5", [rows(9, 7, 28, 36, 24, 12, 0.9, 0.1, 0.8) / [64, 64, 64, 64, 1, 1, 1]], None),
        ("yolox", [YOLOX], None),
        ("yolov3", [COARSE, FINE], (5, 5, 12, 12, 30, 30, 50, 50)),
        ("yolov2", [FINE], (3, 3, 0.75, 0.75)),
    ],
)
def test_each_layout(layout, outputs, anchors):
    named = {f"y{index}": output for index, output in enumerate(outputs)}
    finder = detector(tuple(named), layout=layout if anchors else None, anchors=anchors)
    (found,) = finder.detect(named)
    assert (finder.layout, found.box, found.class_index) == (layout, (16, 30, 40, 42), 1)
    assert found.score == pytest.approx(0.72)


@pytest.mark.parametrize(
    ("steps", "box"),
    [
        (Preprocessing(), (96, 60, 144, 84)),
        (Preprocessing(resize=(64, 64)), (64, 60, 160, 84)),
        (Preprocessing(letterbox=True), (64, 56, 160, 104)),
    ],
)
def test_each_way_to_fit_a_picture_is_undone(steps, box):
    outputs = {"y": rows(300, 0, 16, 30, 40, 42, 0.72, 1)}
    assert detector(steps=steps).detect(outputs, Image.new("L", (256, 128)))[0].box == box


def test_a_list_may_be_empty():
    assert detector(labels=["one"]).detect({"y": np.zeros((0, 6))}) == []


def test_only_a_better_box_of_the_same_class_that_stays_suppresses():
    boxes = np.float32([[left, 0, left + 10, 10] for left in (0, 3, 6, 0)])
    assert suppress(boxes, np.array([0, 0, 0, 1]), 0.45) == [0, 2, 3]
    assert suppress(boxes, np.array([0, 0, 0, 1]), 0.55) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        (np.zeros((1, 1000)), {}, "not a YOLO-style list"),
        (FINE, {}, "give --layout yolov2 or yolov3, and --anchors"),
        (FINE, {"layout": "yolov3"}, "--anchors gives 0"),
        (FINE, {"layout": "yolov5"}, "not how yolov5 lays out"),
        (rows(84, 0, 1, 1, 1, 1, 7, 0, 0), {}, "scores are not from 0 to 1"),
        (YOLOX, {"labels": ["one"]}, "1 labels, one a line, but the network scores 2"),
        (YOLOX, {"confidence": 25}, "must be from 0 to 1"),
        (FINE, {"anchors": (1, 2, 3)}, "pairs"),
    ],
)
def test_refusals(output, options, message):
    with pytest.raises(InputError, match=message):
        detector(**options).detect({"y": output})

import shutil

import numpy as np
import pytest

from convsim.network import compile_network, write_network
from network.models import EXAMPLE, build, make

LABELS = "--labels", EXAMPLE / "labels.txt"
# The second is filed under the wrong class.
FILED = {"circle/a 1.png": "circle", "circle/b.png": "square", "Cross/b.png": "cross"}


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    path = tmp_path_factory.mktemp("truth") / "net"
    write_network(compile_network(EXAMPLE / "shapes.onnx", EXAMPLE / "calibration.npy"), path)
    return path


@pytest.fixture
def pictures(tmp_path):
    for name, shape in FILED.items():
        (tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(EXAMPLE / f"pictures/{shape}.png", tmp_path / "set" / name)
    return tmp_path / "set"


def check(outcome):
    assert outcome.status == 0, outcome.err
    cells = [{"true": t, "found": f, "samples": 1} for t, f in ((0, 0), (0, 1), (3, 3))]
    figures = {"top_1": 2, "top_5": 3, "confusion": cells}
    assert outcome.json["accuracy"] == {"samples": 3, "core": figures, "float": figures}


def test_folders_named_after_labels_or_numbers(cli, net, pictures, tmp_path):
    check(cli("run", net, pictures, *LABELS, "--json"))
    shown = cli("run", net, pictures, *LABELS, "--confusion", tmp_path / "c.svg").out
    assert "float model    2 (66.7%)  3 (100.0%)" in shown
    assert "On the core: top-1 66.7%" in (tmp_path / "c.svg").read_text()
    (pictures / "circle").rename(pictures / "0")
    (pictures / "Cross").rename(pictures / "03")
    assert "accuracy" not in cli("run", net, pictures, *LABELS, "--json").json
    check(cli("run", net, pictures, "--accuracy", "--json"))
    assert "is not a class's number" in cli("run", net, EXAMPLE / "pictures", "--accuracy").err


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("3\n0\n0\n", "ascii"),
        ("cross\r\ncircle\r\n\r\nCIRCLE", "utf-16"),
        ("circle/b.png 0\na 1.png circle\nCross/b.png   3\nunused.png 2\n", "ascii"),
        (
            'file,class\r\n"a 1",circle\r\ncircle\\b.png, 0\r\n./set/Cross/b.png,cross,\r\n,\r\n',
            "utf-8-sig",
        ),
        ("a 1.png\t0\ncircle/b.png\t0\nb.png\t3\n", "ascii"),
        ("0,a 1.png\n0,circle/b.png\ncross,Cross/b.png\n", "ascii"),
        ("a 1.png;0\ncircle/b.png;0\nCross/b.png;3\n", "ascii"),
    ],
)
def test_a_file_of_classes(cli, net, pictures, tmp_path, text, encoding):
    (tmp_path / "truth").write_bytes(text.encode(encoding))
    check(cli("run", net, pictures, *LABELS, "--truth", tmp_path / "truth", "--json"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\n1\n", "each of the 3 in order, but it has 2"),
        ("0\n1\n4\n", "a true class is 4"),
        ("0\nblob\n1\n", "line 2: 'blob' is not a class's number"),
        ("a 1.png,0\n", "has no row for"),
        ("a 1.png,0\nb.png,0\nb.png,3\n", "gives b.png several classes"),
    ],
)
def test_refusals(cli, net, pictures, tmp_path, text, message):
    (tmp_path / "truth").write_text(text)
    refused = cli("run", net, pictures, *LABELS, "--truth", tmp_path / "truth")
    assert (refused.status, message in refused.err) == (2, True), refused.err


def test_top_5_and_the_float_model_are_counted_apart(cli, tmp_path):
    x = np.tile(np.arange(8, dtype=np.float32), (3, 1))
    x[0, :2] = 9, 9.00001  # which the core cannot tell apart
    build(make((2, 8), "y = MatMul(x, w)", w=np.eye(8, dtype=np.float32)), x, tmp_path)
    np.save(tmp_path / "truth.npy", [1, 3, 2])
    options = tmp_path / "data.npy", "--truth", tmp_path / "truth.npy", "--json"
    found = cli("run", tmp_path / "net", *options).json["accuracy"]
    assert [(found[n]["top_1"], found[n]["top_5"]) for n in ("core", "float")] == [(0, 2), (1, 2)]


def test_classes_in_order_are_refused_where_the_files_have_two_orders(cli, net, tmp_path):
    for name in "2.png", "10.png":
        shutil.copy(EXAMPLE / "pictures/cross.png", tmp_path / name)
    (truth := tmp_path / "truth.txt").write_text("3\n0\n")
    outcome = cli("run", net, tmp_path, "--truth", truth)
    assert (outcome.status, "10.png is before 2.png as text" in outcome.err) == (2, True)
    assert cli("run", net, tmp_path / "2.png", tmp_path / "10.png", "--truth", truth).status == 0

import shlex
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import typer

import convsim
from convsim.cli._run import report_run
from convsim.support.text import command_line
from convsim.vectors import Check

LAYER = convsim.Layer(chin=3, hin=4, win=5, chout=9)


@pytest.fixture
def case():
    return convsim.generate_case("$a^{ [red]卷\x1b<", LAYER)


@pytest.fixture
def folder(tmp_path, case):
    return convsim.write_cases([case], tmp_path / "set")[0]


def test_pass_fail_and_bad_input(cli, folder):
    outcome = cli("check", folder, folder / "expected.hex")
    assert (outcome.status, outcome.out[:4]) == (0, "PASS")
    assert "\x1b" not in outcome.out
    outcome = cli("check", folder, folder / "out_before.bin")
    assert outcome.status == 1
    assert "reproduced exactly by: the output was never written" in outcome.out
    assert "channel 0, row 0, column 0, lane 0, byte offset 0x0: expected" in outcome.out
    assert cli("check", folder, folder / "absent.hex").status == 2
    assert "name one of its cases" in cli("check", folder.parent, folder / "expected.hex").err


def test_strict_offset_and_json(cli, folder, case, tmp_path):
    output = case.expected.copy()
    output[1, ..., 1:] = 0
    (tmp_path / "d.bin").write_bytes(bytes(32) + output.tobytes())
    arguments = ("check", folder, tmp_path / "d.bin", "--offset", "0x20", "--json")
    report = cli(*arguments).json
    assert (report["passed"], report["unused_lane_mismatches"]) == (True, 140)
    assert cli(*arguments, "--strict").status == 1


@pytest.mark.parametrize(("suffix", "magic"), [("png", b"PNG"), ("svg", b"xml"), ("pdf", b"PDF")])
def test_mismatch_map(cli, folder, tmp_path, suffix, magic):
    plot = tmp_path / f"map.{suffix}"
    assert cli("check", folder, folder / "out_before.hex", "--plot", plot).status == 1
    assert magic in plot.read_bytes()[:8]


def test_a_closed_pipe_is_not_a_mismatch(folder):
    command = [sys.executable, "-m", "convsim", "check", folder, folder / "expected.hex"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as check:
        check.stdout.close()
    assert check.returncode == 141


def test_explain(cli, folder, case):
    assert cli("explain", folder, 8, 1, 2, "--json").json["output"] == case.expected[1, 1, 2, 0]
    assert "wrapped to 40 bits" in cli("explain", folder, 0, 0, 0).out
    assert cli("explain", folder, 9, 0, 0).status == 2


def test_a_case_without_a_result_fails_the_run(case, tmp_path, capsys):
    lost = convsim.generate_case("lost", LAYER)
    results = iter([convsim.Result(case=case, output=case.expected)])
    with pytest.raises(typer.Exit):
        report_run(results, [case, lost], title="t", as_json=False, junit=tmp_path / "j.xml")
    assert "1 passed, 1 failed" in capsys.readouterr().out
    tests = ElementTree.parse(tmp_path / "j.xml").findall(".//testcase")
    assert [len(test) for test in tests] == [0, 1]


@pytest.fixture
def dumps(tmp_path):
    """A set of 70 cases, and a right dump of each."""
    layers = [replace(LAYER, win=2 + n % 7, relu=n % 2) for n in range(70)]
    cases = [convsim.generate_case(f"it's {n}.5", layer) for n, layer in enumerate(layers)]
    (tmp_path / "my dumps").mkdir()
    paths = [
        tmp_path / "my dumps" / f"{f.name}.bin"
        for f in convsim.write_cases(cases, tmp_path / "set")
    ]
    for case, path in zip(cases, paths, strict=True):
        case.expected.tofile(path)
    return dict(zip(paths, cases, strict=True))


def test_a_set_ends_with_its_causes_on_one_screen(cli, dumps, tmp_path):
    command = ("check", tmp_path / "set", tmp_path / "my dumps")
    assert cli(*command).out.endswith("70 passed, 0 failed\n")
    for path, case in dumps.items():
        rules = convsim.Arithmetic(rounding="half_up")
        convsim.conv(
            replace(case.layer, relu=False), case.feature_in, case.weights, arithmetic=rules
        ).tofile(path)
    outcome = cli(*command, "--plot", tmp_path / "map.png")
    assert (outcome.status, (tmp_path / "map.png").exists()) == (1, True)
    assert len(outcome.out.splitlines()) <= 60 < len(cli(*command, "--verbose").out.splitlines())
    assert "  ReLU is missing (35 cases)\n  rounding to nearest, ties up (70 cases)" in outcome.out
    again = shlex.split(outcome.out.partition("repeat with: ")[2].splitlines()[0])
    assert cli(*again[1:]).out.endswith("0 passed, 1 failed\n")
    assert [cause["kind"] for cause in cli(*command, "--json").json["causes"]] == [
        "relu",
        "rounding",
    ]


def test_a_missing_or_unreadable_dump_never_passes(cli, dumps, tmp_path):
    command = ("check", tmp_path / "set", tmp_path / "my dumps")
    (path, case), *_ = dumps.items()
    path.unlink()
    outcome = cli(*command)
    assert (outcome.status, "there is no dump" in outcome.out) == (1, True)
    assert cli(*command, "--exclude", case.name).status == 0
    path.with_suffix(".txt").write_text("hello")
    outcome = cli(*command)
    assert (outcome.status, "69 passed, 1 failed" in outcome.out) == (2, True)
    assert "no file that is named after a case" in cli("check", tmp_path / "set", tmp_path).err


def test_whatever_goes_wrong_fits_one_screen(tmp_path, capsys):
    long = "\n".join(["a line"] * 200)
    cases = [convsim.generate_case(f"case{n}", replace(LAYER, win=n + 1)) for n in range(80)]
    outcomes = [
        convsim.Result(case=c, faults=(c.name * n + long,), cycles=n) for n, c in enumerate(cases)
    ]
    outcomes += [Check(f"check{n}", False, long) for n in range(20)] + [Check("absent", None)]
    texts = {"title": long, "messages": long, "notes": [long] * 9}
    with pytest.raises(typer.Exit):
        report_run(outcomes, cases, **texts, as_json=False, junit=tmp_path / "j.xml")
    out, err = capsys.readouterr()
    assert len((out + err).splitlines()) <= 60
    assert out.endswith("0 of 21 other checks passed; not run: absent\n0 passed, 80 failed\n")
    report = ElementTree.parse(tmp_path / "j.xml")
    assert [len(report.findall(f".//{tag}")) for tag in ("failure", "skipped")] == [100, 1]
    assert report.findall(".//property[@name='cycles']")[7].get("value") == "7"


def test_commands_are_quoted_for_windows_there(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    words = ["convsim", r"C:\a\b", "my rtl\\", "it's", "a&b", ""]
    assert command_line(words) == r"""convsim C:\a\b "my rtl\\" "it's" "a&b" """ + '""'


def test_a_right_dump_does_not_hide_one_that_fails_strictly(cli, tmp_path):
    case = convsim.generate_case("a", convsim.Layer(chin=3, hin=4, win=5, chout=2))
    (folder,) = convsim.write_cases([case], tmp_path / "set")
    (dumps := tmp_path / "dumps").mkdir()
    (case.expected * (np.arange(8) < 2)).tofile(dumps / "a.bin")
    (dumps / "a.hex").write_bytes((folder / "expected.hex").read_bytes())
    assert cli("check", tmp_path / "set", dumps).status == 0
    assert cli("check", tmp_path / "set", dumps, "--strict").status == 1


def test_a_dump_that_cannot_be_read_leaves_no_passing_report(cli, tmp_path):
    case = convsim.generate_case("a", convsim.Layer(chin=3, hin=4, win=5, chout=2))
    (folder,) = convsim.write_cases([case], tmp_path / "set")
    report = tmp_path / "report.xml"
    for dump, status in ((folder / "expected.hex", 0), (tmp_path / "absent.hex", 2)):
        assert cli("check", folder, dump, "--junit", report).status == status
        assert ("<failure" in report.read_text()) == bool(status)

"""Whatever a user's C++ does in one case is reported for that case alone."""

import psutil
import pytest

from convsim.vectors import judge
from convsim_hls import CsimDevice, find_design
from convsim_hls.build import Optimisation
from convsim_hls.schedule import chains
from hls.designs import CORE, DECLARATION, HEADER, small_case, write_files

pytestmark = pytest.mark.tools

# The output of a small case has 20 words, and its input 40.
DEEDS = {
    "nothing": "",
    "chatter": 'for (int i = 0; i < 50000; i++) puts("FAIL \\xff");',
    "big array": "[] { volatile char ram[50 << 20]; ram[0] = 1; sink = ram[0]; }();",
    "null": "*(volatile int *)0 = 1;",
    "divide": "volatile int zero = 0; sink = 7 / zero;",
    "throw": "throw 1;",
    "exit": "exit(0);",
    "spin": "for (;;) {}",
    "flood": 'for (;;) puts("waiting");',
    "write after": "feature_out[20] = 0;",
    "write before": "feature_out[-2] = feature_out[-1];",
    "write far": "feature_out[1000000] = 0;",
    "write past weights": "W[54] = 0;",
    "change input": "feature_in[7] = ~feature_in[7];",
    "read after": "sink = feature_in[40];",
    "read before": "sink = W[-1];",
    "read local": "int local[4] = {}; sink = local[int(Win)];",
    "read and drop": "dtype_bus dropped = feature_in[40];",
    "write local": "short kept[5]; short *last = kept; last[int(Win)] = 1; sink = kept[0];",
    "write far local": "static int table[4]; table[int(Win) * 1000] = 1;",
    "remember": "static int calls; if (calls++) feature_out[0] = 0;",
}
SOURCE = (
    CORE.replace("void Conv(", "static void compute(")
    + f"volatile int sink;\n{DECLARATION} {{\n"
    + """compute(CHin, Hin, Win, CHout, Kx, Ky, Sx, Sy, mode, relu_en, feature_in,
             feature_in_precision, W, W_precision, feature_out, feature_out_precision);\n"""
    + "".join(
        f"if (feature_out_precision == {n % 16} && relu_en == {n // 16}) {{ {deed} }}\n"
        for n, deed in enumerate(DEEDS.values())
    )
    + "}\n"
)


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deeds") / "我的 design"
    return find_design(write_files(folder, {"conv.cpp": SOURCE, "conv.h": HEADER}))


def verdicts(device, names):
    numbers = {name: list(DEEDS).index(name) for name in names}
    cases = [small_case(name, out_precision=n % 16, relu=n >= 16) for name, n in numbers.items()]
    return {result.case.name: judge(result) for result in device.run(cases)}


@pytest.fixture(scope="module")
def plain(design):
    return verdicts(CsimDevice(design, timeout=1), DEEDS)


@pytest.mark.parametrize("name", ["nothing", "chatter", "big array"])
def test_the_other_cases_pass(plain, name):
    assert plain[name].passed


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("null", "Segmentation fault"),
        ("divide", "a division by zero"),
        ("throw", "uncaught exception"),
        ("exit", "exited with status 0"),
        ("spin", "did not finish in 1 s"),
        ("flood", "did not finish in 1 s"),
        ("write after", "wrote outside feature_out: it has 20 words, and this was word 20"),
        ("write before", "outside feature_out: it has 20 words, and this was word -"),
        ("write far", "wrote outside feature_out: it has 20 words, and this was word 1000000"),
        ("write past weights", "wrote outside W"),
        ("change input", "changed the input feature_in, first at word 7"),
        ("remember", "carries state from one call to the next"),
    ],
)
def test_a_misdeed_fails_its_case(plain, name, fault):
    assert not plain[name].passed
    assert fault in plain[name].faults[0]


def test_what_the_design_printed_is_shown_and_no_process_is_left(plain):
    assert "it printed: waiting" in plain["flood"].lines()
    assert len(plain["flood"].lines()) < 20
    assert [child for child in psutil.Process().children() if child.name() == "csim"] == []


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("read after", "read outside feature_in: it has 40 words, and this was word 40"),
        ("read and drop", "read outside feature_in: it has 40 words, and this was word 40"),
        ("read before", "read outside W: it has 54 words, and this was word -1"),
        ("write after", "wrote outside feature_out"),
        ("read local", "a read out of bounds (stack-buffer-overflow)"),
        ("write local", "a write out of bounds (stack-buffer-overflow)"),
        ("write far local", "index 5000 is out of bounds of an array 'int"),
        ("null", "(Segmentation fault)"),
    ],
)
def test_a_stray_access_is_named_with_its_line_by_default(plain, design, name, fault):
    line = next(n for n, text in enumerate(SOURCE.splitlines(), start=1) if DEEDS[name] in text)
    (found,) = (text for text in plain[name].faults if fault in text)
    assert found.endswith(f" at {design.sources[0].path}:{line}")


@pytest.mark.parametrize("name", ["read after", "read and drop", "write local"])
def test_a_large_case_is_checked_too(design, name):
    number = list(DEEDS).index(name)
    sizes = {"chin": 8, "hin": 8, "win": 5, "chout": 256}  # the input still has 40 words
    case = small_case(out_precision=number % 16, relu=number >= 16, **sizes)
    assert chains([case], all_literal=False)[0].optimisation is Optimisation.FAST
    (result,) = CsimDevice(design).run([case])
    assert "out" in result.faults[0]


def test_a_session_keeps_one_process_and_outlives_a_crash(design):
    names = ["remember", "remember", "divide", "remember"]
    numbers = [list(DEEDS).index(name) for name in names]
    cases = [small_case(out_precision=n % 16, relu=n >= 16) for n in numbers]
    with CsimDevice(design).session() as call:
        assert [call(case).is_right for case in cases] == [True, False, False, True]

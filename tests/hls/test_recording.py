"""Projects that nothing describes: their own testbenches, fixed arrays, and sim/tv files."""

import numpy as np
import pytest

from convsim.support.errors import InputError, ToolError
from convsim_hls import project_cases
from hls.designs import write_files

pytestmark = pytest.mark.tools

# The testbench's argument chooses what it does, so that one build serves many tests.
CORE = """
int scale(const int *in, int out[], const short *gain, int n, int deed) {
#pragma HLS INTERFACE m_axi port=in
    static int calls;
    for (int i = 0; i < n; i++) {
#pragma HLS PIPELINE
        for (int lane = 0; lane < 4; lane++) out[i] = in[i] * gain[i % 2];
    }
    if (deed == 1) out[0] += calls++;
    if (deed == 2) out[0] = gain[2];
    if (deed == 3) out[0] = in[-1];
    while (deed == 4) {}
    return n;
}
"""
TESTBENCH = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
int scale(const int *in, int out[], const short *gain, int n, int deed);
int huge[1 << 20];
void main(int argc, char **argv) {
    const char *plan = argv[1];
    short gain[2] = {0, 0};
    int *out = malloc(300 * sizeof(int)), local[3] = {};
    fscanf(fopen("gain.dat", "r"), "%hd %hd", gain, gain + 1);
    for (int i = 0; i < 400; i++) huge[i] = 7;
    if (!strcmp(plan, "careless")) printf("%d", (local + 0)[argc + 1]);
    scale(huge + 1, out, gain, 5, 0);
    scale(huge + 1, out, gain, 300, atoi(plan));
    if (atoi(plan) == 1) scale(huge, out, gain, 2, 1);
    for (int i = 0; !strcmp(plan, "many") && i < 100000; i++) scale(huge, out, gain, 1, 0);
    while (!strcmp(plan, "endless")) {}
    while (!strcmp(plan, "slow") && clock() < 1.2 * CLOCKS_PER_SEC) {}
    exit(!strcmp(plan, "fails") || !strcmp(plan, "careless"));
}
"""
APP = """<project name="prj" top="scale"><files>
<file name="src/scale.cpp" tb="false"/><file name="../../tb/main.c" tb="1"/>
<file name="../../tb/gain.dat" tb="1"/></files><Simulation argv="PLAN"/></project>"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    files = {"src/scale.cpp": CORE, "tb/main.c": TESTBENCH, "tb/gain.dat": "2 -3"}
    folder = write_files(tmp_path_factory.mktemp("recorded"), files)
    return lambda plan: write_files(folder, {"prj/hls.app": APP.replace("PLAN", plan)}) / "prj"


def outputs(case):
    return case.layer.split_outputs(case.expected)


def test_each_call_is_recorded_and_replayed_with_random_data(project):
    found = project_cases(project("0"))
    names = [case.name for case in found.cases]
    assert names == ["call_1", "call_1_random", "call_2", "call_2_random"]
    assert (found.notes, found.left_out, found.ordered) == ([], {}, False)
    _, _, recorded, random = found.cases
    assert recorded.layer.registers() == {"n": 300, "deed": 0}
    assert [buffer.name for buffer in recorded.layer.output_buffers] == ["out", "return"]
    assert 300 <= recorded.inputs["in_"].size < 1 << 15  # not the whole array
    assert 300 <= recorded.layer.steps() < 1200 * 4 // 2  # a pipeline unrolls the inner loop
    assert outputs(recorded)["return_"].tolist() == [300]
    assert outputs(recorded)["out"].tolist() == [14, -21] * 150
    right = random.inputs["in_"][:300] * np.tile(random.inputs["gain"], 150)
    assert np.array_equal(outputs(random)["out"], right)
    assert np.unique(right).size > 150


def test_a_design_that_keeps_state_must_be_replayed_in_order(project):
    assert project_cases(project("1")).ordered


def test_a_buffer_grows_to_what_the_design_reads(project):
    found = project_cases(project("2"))
    assert found.cases[2].inputs["gain"].size > 2
    assert "read outside gain: it has 2 words" in found.notes[0]


def test_a_long_call_is_named_and_left_out(project):
    found = project_cases(project("0"), most_steps=100)
    assert [case.name for case in found.cases] == ["call_1", "call_1_random"]
    assert "too long" in found.left_out["call_2"]


@pytest.mark.parametrize(
    ("plan", "status", "checks", "text"),
    [
        ("0", 0, [True, True, True], "it returned 0"),
        ("2", 1, [True, False, False], "read outside gain: it has 2 words, and this was word 2"),
        ("3", 0, [True, None, True], "this was word -1"),
        ("4", 1, [True, None, False], "stopped at its time limit"),
        ("fails", 1, [True, True, False], "it returned 1"),
        ("careless", 1, [True, True, False], "the testbench's own code has a fault"),
        ("endless", 1, [True, True, False], "stopped at its time limit"),
        ("many", 0, [True] * 33, "makes 100,002 calls, and the first 32"),
    ],
)
def test_csim_runs_the_projects_own_testbench(cli, project, plan, status, checks, text):
    seconds = 1 if "time limit" in text else 60
    outcome = cli("csim", "--source", project(plan), "--timeout", seconds, "--json")
    assert (outcome.status, [c["passed"] for c in outcome.json["checks"]]) == (status, checks)
    assert text in outcome.out


def test_a_slow_testbench_is_awaited_only_for_its_verdict(cli, project, monkeypatch):
    monkeypatch.setattr("convsim_hls.recording.TESTBENCH_SECONDS", 1)
    assert cli("csim", "--source", project("slow")).status == 0
    assert "stopped after 1 s" in project_cases(project("slow")).notes[0]


FIXED = """
void blur(const float in[4][6], float out[4][5]) {
    for (int y = 0; y < 4; y++)
        for (int x = 0; x < 5; x++) out[y][x] = in[y][x] * 0.3f + in[y][x + 1];
}
"""


def test_a_top_with_fixed_sizes_needs_no_testbench(cli, tmp_path):
    case = project_cases(write_files(tmp_path, {"blur.cpp": FIXED})).cases[0]
    given = case.inputs["in_"]
    assert np.array_equal(case.expected, given[:, :5] * np.float32(0.3) + given[:, 1:])
    assert np.unique(given).size == 24
    outcome = cli(
        "csim", "--source", write_files(tmp_path, {"blur.cpp": FIXED.replace("+ 1", "+ 2")})
    )
    assert (outcome.status, "read outside in" in outcome.out) == (1, True)


def test_with_no_way_to_call_it_the_missing_piece_is_named(cli, tmp_path):
    outcome = cli("csim", "--source", write_files(tmp_path, {"a.cpp": "void top(int *data) {}"}))
    assert outcome.status == 2
    assert "no testbench, and the C++ does not fix the size of data" in outcome.err


STREAMS = """
#include "ap_axi_sdata.h"
#include "hls_stream.h"
typedef ap_axiu<32, 0, 2, 0> beat;
void halve(hls::stream<beat> &in, hls::stream<beat> &out) {
#pragma HLS INTERFACE axis port=in
    for (int i = 0; i < 3; i++) {
        beat b;
        b.data = in.read().data;
        b.data += in.read().data;
        b.last = i == 2, b.id = 1, b.user = 0;
        out.write(b);
    }
}
int main() {
    hls::stream<beat> in, out;
    for (int i = 0; i < 12; i++) { beat b; b.data = i, b.last = i % 6 == 5; in << b; }
    halve(in, out);
    halve(in, out);
}
"""


def test_streams_hold_what_one_call_took_and_gave(tmp_path):
    _, _, second, random = project_cases(write_files(tmp_path, {"all.cpp": STREAMS})).cases
    assert second.inputs["in_"].tolist() == [6, 7, 8, 9, 10, 11]
    assert random.inputs["in__last"].tolist() == [0, 0, 0, 0, 0, 1]
    given = {field: values.tolist() for field, values in outputs(second).items()}
    assert given == {
        "out": [13, 17, 21],
        "out_keep": [0, 0, 0],
        "out_strb": [0, 0, 0],
        "out_last": [0, 0, 1],
        "out_id": [1, 1, 1],
    }


def tool_vectors(folder, **changes):
    values = {
        "in_rows_V": ["0x002", "0x001"],
        "in_src_V_V": ["0x00002fffe00040003\n0x00000000000000001", "0x00000000000000005"],
        "in_dst_V_data_V": [],
        "out_dst_V_data_V": ["0x0007\n0xfff8", "0x0009"],
        "out_dst_V_last_V": ["0x0\n0x1", "0x1"],
        "out_ap_return": ["0x00000002", "0x00000001"],
    } | changes
    files = {"top.cpp": '#include "hls_video.h"\nvoid top() {}'}
    for name, calls in values.items():
        blocks = (
            f"[[transaction]] {n}\n{words}\n[[/transaction]] \n" for n, words in enumerate(calls)
        )
        text = f"[[[runtime]]]\n{''.join(blocks)}[[[/runtime]]]\n"
        files[f"solution1/sim/tv/cdatafile/c.top.autotv{name}.dat"] = text.replace("\n", "\r\n")
    files["solution1/sim/tv/cdatafile/ref.tcl"] = "set depth_list {\n{rows_V 1}\n{src_V_V 2}\n}"
    for name in ("in_src_V_V", "out_dst_V_data_V", "out_dst_V_last_V"):
        files[f"solution1/sim/tv/stream_size/stream_size_{name}.dat"] = ""
    return write_files(folder, files)


def test_with_no_cpp_that_builds_the_vendors_vectors_are_replayed(tmp_path):
    found = project_cases(tool_vectors(tmp_path))
    first, second = found.cases
    assert (first.layer.registers(), second.layer.registers()) == ({"rows": 2}, {"rows": 1})
    assert first.inputs["src"].tolist() == [[3, 4, -2, 2], [1, 0, 0, 0]]
    given = {field: values.tolist() for field, values in outputs(first).items()}
    assert given == {"return": [2], "dst": [7, -8], "dst_last": [0, 1]}
    assert ("hls_video.h" in found.notes[0], found.ordered) == (True, True)


def test_the_vendors_memory_is_split_among_its_pointers(tmp_path):
    def cases(second_start):
        memory = {"in_gmem": ["0x001\n0x002\n0x003\n0x000\n0x000"] * 2}
        memory["out_gmem"] = ["0x001\n0x002\n0x003\n0x003\n0x005"] * 2
        tool_vectors(tmp_path, in_x_V=["0x0"] * 2, in_y=["0x0"] * 2, **memory)
        starts = f"y <= {second_start} * DATA_byte_num;\nx_V <= 0 * DATA_byte_num;"
        write_files(tmp_path, {"solution1/sim/verilog/AESL_axi_master_gmem.v": starts})
        return project_cases(tmp_path).cases

    case = cases(3)[0]
    assert (case.before["x"].tolist(), case.before["y"].tolist()) == ([1, 2, 3], [0, 0])
    assert (outputs(case)["y"].tolist(), case.layer.registers()) == ([3, 5], {"rows": 2})
    with pytest.raises(InputError, match=r"only the first word behind x_V.*depth="):
        cases(1)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"in_src_V_V": []}, "lacks the values of src_V_V"),
        ({"in_rows_V": ["0x002"]}, "whole calls"),
        ({"in_rows_V": ["0x002", "0xXX"]}, "'0xXX', which is not a hexadecimal number"),
        ({"in_gmem": ["0x00\n0x00"] * 2}, "the memory gmem"),
    ],
)
def test_unusable_vectors_are_refused(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        project_cases(tool_vectors(tmp_path, **changes))


def test_with_no_vectors_either_the_header_is_named(tmp_path):
    with pytest.raises(ToolError, match=r"includes common/xf_common\.hpp"):
        project_cases(write_files(tmp_path, {"a.cpp": '#include "common/xf_common.hpp"'}))

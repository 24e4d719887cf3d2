"""Finding the sources, top and flags of a design as it lies on disk."""

import contextlib
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from convsim.support.errors import InputError
from convsim_hls import CppSource, find_design
from hls.designs import write_files

TOP = "void Conv(int a) {}"
MAIN = '#include <windows.h>\nint main(void)\n{ Conv(1); if (Conv(2)) { puts("}"); } }'
APP = """<project xmlns="com.autoesl.autopilot.project" name="core" top="engine"><files xmlns="">
<file name="../main.cpp" sc="0" tb="1" cflags=" "/>
<file name="core/engine.cpp" sc="0" tb="false" cflags="-DK=4 -I core/inc" csimflags="-DSIM"/>
<file name="core/weights.dat" tb="false"/>
</files></project>"""
FILES = {"engine.cpp": TOP, "main.cpp": MAIN, "old.cpp": TOP, "inc/types.h": ""}


def names(design):
    return [source.path.name for source in design.sources]


@pytest.mark.parametrize("name", ["vivado_hls.app", "hls.app", "HLS.APP"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_project_file_gives_sources_top_and_flags(tmp_path, name, encoding):
    folder = write_files(tmp_path / "core", FILES | {name: APP.encode(encoding)})
    for path in (folder, folder / name, tmp_path):
        design = find_design(path)
        assert design.top == "engine"
        assert design.sources == (
            CppSource(folder / "engine.cpp", ("-DK=4", f"-I{folder}/inc", "-DSIM")),
        )


def test_a_copy_beside_its_original_uses_its_own_files(tmp_path):
    original = write_files(tmp_path / "core", FILES | {"vivado_hls.app": APP})
    copy = shutil.copytree(original, tmp_path / "core v2")
    (source,) = find_design(copy).sources
    assert (source.path, source.flags[1]) == (copy / "engine.cpp", f"-I{copy}/inc")
    (copy / "engine.cpp").unlink()
    with pytest.raises(InputError, match=r"lists core/engine\.cpp"):
        find_design(copy)
    with pytest.raises(InputError, match="several projects"):
        find_design(tmp_path)


@pytest.mark.parametrize("written", ["src/a.cpp", "D:\\fpga\\src\\a.cpp", "/home/ann/src/a.cpp"])
def test_sources_beside_the_project_are_found_on_another_machine(tmp_path, written):
    app = APP.replace("core/engine.cpp", written)
    write_files(tmp_path, {"src/a.cpp": TOP, "core/hls.app": app})
    assert find_design(tmp_path / "core").sources[0].path == tmp_path / "src" / "a.cpp"


def test_an_old_project_below_does_not_stand_in_for_newer_files(tmp_path):
    write_files(tmp_path / "core", FILES | {"hls.app": APP})
    with pytest.raises(InputError, match=r"new\.cpp defines engine, but .* does not list it"):
        find_design(write_files(tmp_path, {"new.cpp": "void engine() {}"}))


def test_options_override_the_project(tmp_path, monkeypatch):
    folder = write_files(tmp_path / "core", FILES | {"hls.app": APP})
    monkeypatch.chdir(tmp_path)
    design = find_design(folder, top="other", flags=["-DK=8", "-Imore"])
    assert (design.top, design.sources[0].flags[-2:]) == ("other", ("-DK=8", f"-I{tmp_path}/more"))


def test_a_vitis_config_file(tmp_path):
    config = (
        'part=xc7z020clg400-1\r\n[hls]\r\nsyn.top = "engine"\r\nsyn.file=../engine.cpp\r\n'
        "#syn.file=../old.cpp\r\ntb.file=../main.cpp\r\nsyn.cflags=-DK=4\r\n"
        "syn.file_cflags=../engine.cpp,-I..\\inc\r\n"
    )
    write_files(tmp_path, FILES | {"component/hls_config.cfg": config})
    design = find_design(tmp_path / "component")
    assert design.top == "engine"
    assert design.sources == (CppSource(tmp_path / "engine.cpp", ("-DK=4", f"-I{tmp_path}/inc")),)


@pytest.mark.parametrize("named", ["settings/a.ini", "C:\\\\work\\\\core\\\\b.ini"])
def test_a_vitis_component_names_its_config_file(tmp_path, named):
    component = f'{{"type": "HLS", "configuration": {{"configFiles": ["{named}"]}}}}'
    config = "syn.top=engine\nsyn.file=UP/engine.cpp\ntb.file=UP/main.cpp\ncsim.argv=-n 3"
    files = {"settings/a.ini": config.replace("UP", "../.."), "b.ini": config.replace("UP", "..")}
    write_files(write_files(tmp_path, FILES) / "core", files | {"vitis-comp.json": component})
    design = find_design(tmp_path / "core")
    assert (design.top, names(design)) == ("engine", ["engine.cpp"])
    assert design.testbench == (CppSource(tmp_path / "main.cpp", (f"-I{tmp_path}",)),)
    assert design.testbench_arguments == ("-n", "3")


@pytest.mark.tools
def test_the_tools_own_script_has_paths_from_the_projects_parent(tmp_path):
    script = """## This file is generated automatically by Vitis HLS.
        open_project core
        set_top engine
        add_files core/Engine.cpp
        add_files -tb main.cpp
        open_solution "solution1" -flow_target vivado
        csim_design -argv {a b}
    """
    files = {"core 2/engine.cpp": TOP, "main.cpp": MAIN, "core 2/solution1/script.tcl": script}
    folder = write_files(tmp_path, files) / "core 2"
    for path in (folder, folder / "solution1" / "script.tcl"):
        design = find_design(str(path))
        assert (design.top, design.sources) == ("engine", (CppSource(folder / "engine.cpp"),))
        assert design.testbench[0].path == tmp_path / "main.cpp"
        assert design.testbench_arguments == ("a", "b")


def test_the_top_of_loose_files_is_the_function_with_bus_pragmas(tmp_path):
    source = "void part() {}\nvoid engine(int *a) {\n#pragma HLS INTERFACE m_axi port=a\n}"
    design = find_design(write_files(tmp_path, {"a.cpp": source, "main.cpp": MAIN}))
    assert (design.top, design.testbench[0].path.name) == ("engine", "main.cpp")


@pytest.mark.tools
def test_a_tcl_script_is_read_but_changes_nothing(tmp_path):
    script = """
        set here [file dirname [file normalize [info script]]]
        file delete $here/old.cpp
        exec touch $here/ran
        open_project -reset core; set_top engine
        foreach name {engine} { add_files $here/$name.cpp -cflags "-DK=[expr {2 * 2}]" }
        add_files -tb main.cpp
        csim_design
        add_files old.cpp
    """
    folder = write_files(tmp_path / "工程 1", FILES | {"run_hls.tcl": script})
    design = find_design(folder)
    assert (design.top, design.sources) == (
        "engine",
        (CppSource(folder / "engine.cpp", ("-DK=4",)),),
    )
    assert (folder / "old.cpp").exists()
    assert not (folder / "ran").exists()


def test_loose_files_leave_out_testbenches_solutions_and_included_sources(tmp_path):
    files = {
        "src/conv.cpp": f'// int main() {{}} 卷积\n#include "part.cpp"\n{TOP}'.encode("gbk"),
        "src/part.cpp": "",
        "src/util.cc": "",
        "src/._conv.cpp": TOP,
        "main.cpp": MAIN,
        "solution1/syn/systemc/Conv.cpp": TOP,
        "fast/.autopilot/db/conv.pp.0.cpp": TOP,
        "fast/sim/wrapc/conv.cpp_pre.cpp.tb.cpp": TOP,
        "Debug/source/conv.cpp": TOP,
    }
    assert names(find_design(write_files(tmp_path, files))) == ["conv.cpp", "util.cc"]
    with pytest.raises(InputError, match="is a solution"):
        find_design(tmp_path / "fast")


def test_software_beside_the_designs_folder_is_left_out(tmp_path):
    files = {
        "hls/conv.cpp": "void Conv() { helper(TABLE); }",
        "hls/tb.cpp": MAIN,
        "common/maths.cpp": "void helper(int *) {}",
        "common/data.cpp": "int TABLE[] = {1};",
        "board/driver.cpp": "#include <libxlnk_cma.h>\nvoid Driver::start() {}",
        "board/main.cpp": MAIN,
    }
    design = find_design(write_files(tmp_path, files))
    assert names(design) == ["data.cpp", "maths.cpp", "conv.cpp"]
    assert design.testbench[0].path.name == "tb.cpp"


def test_a_main_in_the_top_functions_file_does_not_hide_it(tmp_path):
    assert names(find_design(write_files(tmp_path, {"all.cpp": TOP + MAIN}))) == ["all.cpp"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": ""}, "has no C++ source"),
        ({"vitis-comp.json": '{"type": "HLS"}'}, "names no file"),
        ({"hls.app": "<project"}, "not an HLS project file"),
        ({"hls.app": APP}, "lists core/engine.cpp, but"),
        (FILES | {"hls.app": APP.replace("-DSIM", "'")}, "cannot read the flags"),
        (FILES | {"hls.app": APP.replace('"engine"', '"a;b"')}, "not a C++ name"),
    ],
)
def test_an_unusable_folder_is_refused(tmp_path, files, message):
    with pytest.raises(InputError, match=re.escape(message)):
        find_design(write_files(tmp_path, files))


@given(st.sampled_from(["hls.app", "a.cfg"]), st.integers(0, 250), st.text(max_size=8))
def test_a_damaged_project_file_is_read_or_refused(tmp_path, name, at, noise):
    text = APP if name == "hls.app" else "syn.cflags=-I inc\nsyn.file=engine.cpp\n" * 6
    damaged = (text[:at] + noise + text[at + 2 :]).encode(errors="replace")
    with contextlib.suppress(InputError):
        design = find_design(write_files(tmp_path, FILES | {name: damaged}) / name)
        assert names(design) == ["engine.cpp"]

"""Finding and installing simulators, with shell scripts in place of the programs."""

import os
import shutil
import sys

import pytest

from convsim.support.errors import ToolError
from convsim_rtl import install, simulators
from convsim_rtl.simulators import choose_simulator, find_tool, tool_folders

BANNERS = {
    "verilator": "Verilator 5.036 2025-04-27",
    "iverilog": "Icarus Verilog version 11.0 (stable)",
    "yosys": "Yosys 0.23 (git sha1 7ce5011c24b)",
}


def program(folder, name, script=None):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / name
    path.write_text(f"#!/bin/sh\n{script or f'echo {BANNERS[name]!r}'}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def path(tmp_path, monkeypatch):
    """The only folder on PATH. The checkout's tools are in tmp_path/.tools."""
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setattr(simulators, "tool_folders", lambda: [tmp_path / ".tools"])
    return tmp_path / "path"


def test_path_comes_first_unless_it_is_too_old(path, tmp_path):
    installed = program(tmp_path / ".tools/bin", "verilator")
    program(tmp_path / ".tools/bin", "iverilog")
    program(path, "verilator", "echo Verilator 5.006 2023-01-22")
    on_path = program(path, "iverilog")
    assert (find_tool("verilator"), find_tool("iverilog")) == (installed, on_path)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo Verilator 5.006", "is version 5.006"),
        ("exit 1", "does not run"),
        ("", "none on PATH"),
    ],
)
def test_an_unusable_simulator_is_named_with_the_cure(script, message, path):
    if script:
        program(path, "verilator", script)
    with pytest.raises(ToolError, match=rf"(?s)5\.036 or later.*{message}.*convsim_rtl\.install"):
        choose_simulator()


def test_icarus_stands_in_only_when_no_simulator_was_asked_for(path):
    program(path, "iverilog")
    assert choose_simulator() == "icarus"
    with pytest.raises(ToolError, match="verilator"):
        choose_simulator("verilator")


def test_icarus_does_not_stand_in_for_the_whole_suite(path, cli):
    program(path, "iverilog")
    outcome = cli("cosim")
    assert (outcome.status, "5.036 or later" in outcome.err) == (2, True)


def test_an_environment_inside_a_checkout_finds_its_tools(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "build/wheel/venv"))
    assert tool_folders()[0] == tmp_path / ".tools"


def test_only_what_is_missing_is_installed_and_only_once(path, tmp_path):
    folder, calls = tmp_path / "我的 tools", tmp_path / "calls"
    program(path, "iverilog")
    program(path, "yosys")
    ready = program(tmp_path / "package", "verilator")
    script = f'echo "$@" >> {calls}; /bin/mkdir -p "$4/bin"; /bin/cp {ready} "$4/bin"'
    program(path, "micromamba", script)
    assert [install.main([str(folder)]), install.main([str(folder)])] == [0, 0]
    (call,) = calls.read_text().splitlines()
    assert call.endswith("--channel conda-forge verilator>=5.036 lz4-c zlib")


def test_launchers_are_mended_for_a_path_with_spaces(path, tmp_path):
    folder, package = tmp_path / "我的 tools", tmp_path / "package"
    program(path, "yosys")
    program(package / "bin", "verilator", "exit 1")
    program(package / "bin", "verilator_bin", f"echo {BANNERS['verilator']}")
    program(package / "lib/ivl", "ivl", f"echo {BANNERS['iverilog']!r}")
    program(package / "bin", "iverilog", "${1#-B}/ivl")  # unquoted, like the real one
    program(path, "micromamba", f'/bin/cp -r {package} "$4"')
    for name in ("mktemp", "ln", "rm"):
        (path / name).symlink_to(shutil.which(name, path=os.defpath))
    assert install.main([str(folder)]) == 0


def test_a_failed_install_is_reported(path, tmp_path, capsys):
    program(path, "micromamba", "exit 1")
    assert install.main([str(tmp_path / ".tools")]) == 2
    assert "did not install verilator, iverilog, yosys" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("present", "advice"),
    [
        (["conda"], "conda create --yes --prefix"),
        (["brew"], "brew install verilator icarus-verilog yosys"),
        (["apt-get", "verilator"], "sudo apt-get install iverilog yosys"),
        (["apt-get"], "micromamba create --yes --prefix"),
    ],
)
def test_without_micromamba_the_command_fits_the_system(present, advice, path, tmp_path, capsys):
    for name in present:
        program(path, name, None if name in BANNERS else "exit 1")
    assert install.main([str(tmp_path / ".tools")]) == 2
    assert advice in capsys.readouterr().err

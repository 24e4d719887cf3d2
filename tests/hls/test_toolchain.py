import sys

import pytest

from convsim.support.errors import ToolError
from convsim_hls.toolchain import find_headers, find_toolchain
from hls.designs import write_files


def test_the_users_install_comes_first(tmp_path, monkeypatch):
    monkeypatch.setenv("XILINX_HLS", str(write_files(tmp_path, {"include/ap_int.h": ""})))
    assert find_headers() == tmp_path / "include"


def test_headers_are_found_without_an_install_or_importing_hls4ml(tmp_path, monkeypatch):
    monkeypatch.setenv("XILINX_HLS", str(tmp_path))
    assert (find_headers() / "ap_int.h").is_file()
    assert "hls4ml" not in sys.modules


def test_a_missing_compiler_is_named(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler -m64")
    with pytest.raises(ToolError, match="CXX names no-such-compiler, which was not found"):
        find_toolchain()
    monkeypatch.setenv("CXX", "'g++")
    with pytest.raises(ToolError, match="cannot read CXX"):
        find_toolchain()

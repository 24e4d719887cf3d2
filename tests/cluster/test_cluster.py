"""Runs on a Dask cluster of our own, on loopback, against the same runs on this machine."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import replace

import dask
import distributed
import pytest

from convsim import Layer
from convsim.cluster import Cluster, ClusterDevice, rtl
from convsim.cluster.parcels import code_version
from convsim.core.catalogue import find_description
from convsim.support import process
from convsim.support.errors import ToolError
from convsim.vectors import generate_case, write_cases
from convsim_hls import CsimDevice
from convsim_hls import find_design as find_cpp
from convsim_rtl import RtlDevice, find_design
from convsim_rtl.workload import LONG_CYCLES, rough_cycles
from hls.designs import write_files
from rtl.edited_reference import edited_reference
from rtl.ports import Mix, build

pytestmark = pytest.mark.tools

# Each listens on 127.0.0.1 alone, with no dashboard. A worker runs on its own, with no nanny.
SCHEDULER = """
import asyncio, sys, distributed
async def main():
    options = dict(host="127.0.0.1", port=0, dashboard=False, dashboard_address="127.0.0.1:0")
    async with distributed.Scheduler(**options) as scheduler:
        print(scheduler.address, flush=True)
        await scheduler.finished()
asyncio.run(main())
"""
WORKER = """
import asyncio, sys, distributed
async def main():
    options = dict(host="127.0.0.1", nthreads=1, dashboard=False, dashboard_address="127.0.0.1:0")
    async with distributed.Worker(sys.argv[1], **options) as worker:
        print(worker.address, flush=True)
        await worker.finished()
asyncio.run(main())
"""
FILL = {
    "fill.cpp": """#include "parts/pad.h"
void fill(int *out, int mode) {
    out[0] = pad(mode);
    if (mode == 3)
        out[1] = 0;
}
""",
    "parts/pad.h": "inline int pad(int mode) { static int p; if (mode) p = mode; return p; }\n",
    "fill.py": """import numpy as np
from convsim import Buffer, Operation, Scalar

class Fill(Operation):
    ARGUMENTS = (Buffer("out", "out", np.int32, is_output=True), Scalar("mode", "mode", 2))
    mode: int = 0

    def shapes(self):
        return {"out": (1,)}

    def reference(self, inputs):
        return {"out": np.array([self.mode], np.int32)}
""",
}


class Loopback(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.scheduler, self.address = self._start(SCHEDULER, "scheduler")

    def worker(self, name, **environment):
        return self._start(WORKER, name, self.address, **environment)[0]

    def _start(self, code, name, *arguments, **environment):
        (home := self.folder / name).mkdir()
        own = {"CONVSIM_CACHE": str(home / "cache"), "TMPDIR": str(home)}
        own |= {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"}
        command = [sys.executable, "-c", code, *arguments]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        child = process.child(command, cwd=home, env=os.environ | own | environment, **options)
        started = self.enter_context(child)
        address = started.stdout.readline().strip()
        assert address.startswith("tcp://127.0.0.1:")
        return started, address


@pytest.fixture(scope="module")
def loopback(tmp_path_factory):
    with Loopback(tmp_path_factory.mktemp("cluster")) as started:
        started.worker("lasting")
        yield started


def patience(seconds):
    return dask.config.set({"distributed.comm.timeouts.connect": f"{seconds}s"})


def untimed(document):
    if isinstance(document, dict):
        return {key: untimed(value) for key, value in document.items() if key != "seconds"}
    return list(map(untimed, document)) if isinstance(document, list) else document


def both_reports(cli, loopback, *command):
    local = cli(*command, "--json")
    remote = cli(*command, "--json", "--scheduler", loopback.address)
    assert (remote.status, remote.err) == (local.status, local.err)
    assert untimed(remote.json) == untimed(local.json)
    return remote.json


def test_csim_reports_as_it_does_locally(cli, loopback, tmp_path):
    write_files(tmp_path, FILL)
    report = both_reports(cli, loopback, "csim", "--source", tmp_path, "--ip", tmp_path / "fill.py")
    faults = " ".join(fault for case in report["cases"] for fault in case["faults"])
    assert "carries state" in faults and f"{tmp_path}/fill.cpp:5" in faults
    assert list(loopback.folder.glob("lasting/cache/csim/*/csim"))


def test_cpp_is_shipped_with_its_headers(loopback, tmp_path):
    folder = write_files(tmp_path / "design", FILL)
    case = generate_case("two", find_description(folder / "fill.py")(mode=2))
    device = CsimDevice(find_cpp(folder))
    device.signature()
    shutil.rmtree(folder)
    (result,) = ClusterDevice(device, Cluster(loopback.address)).run([case])
    assert result.case is case and result.is_right


def test_cosim_reports_as_it_does_locally(cli, loopback, tmp_path):
    sticky = ("relu  <= arg_relu", "relu <= arg_relu || relu === 1'b1")
    folder = edited_reference(tmp_path / "rtl", sticky)
    layer = Layer(chin=2, hin=1, win=2, chout=4, kx=1, ky=1, relu=False)
    cases = [generate_case("a", replace(layer, relu=True)), generate_case("b", layer)]
    write_cases(cases, tmp_path / "vectors")
    command = ("cosim", tmp_path / "vectors", "--rtl", folder, "--sim", "icarus")
    report = both_reports(cli, loopback, *command)
    assert report["failed"] == 1 and len(report["checks"]) > 3
    assert "state left from an earlier call" in str(report["cases"])
    assert "--case a --case b" in report["cases"][1]["repeat"]


def test_latency_is_that_of_a_local_run(cli, loopback, tmp_path, monkeypatch):
    (tmp_path / "layers.csv").write_text("name,chin,hin,win,chout,kx,ky\na,2,3,3,2,1,1\n")
    folder = edited_reference(tmp_path / "rtl")
    command = ("latency", tmp_path / "layers.csv", "--rtl", folder, "--sim", "icarus", "--json")
    command += ("--read-latency", 7, "--ip", "conv")  # a core that is not named is probed locally
    monkeypatch.setitem(LONG_CYCLES, "icarus", 1)
    monkeypatch.setenv("CONVSIM_CACHE", str(tmp_path / "cache"))
    remote = cli(*command, "--scheduler", loopback.address)
    assert not (tmp_path / "cache/icarus").exists()
    shutil.rmtree(tmp_path / "cache/cycles")
    assert untimed(remote.json) == untimed(cli(*command).json)


def test_a_worker_that_dies_loses_no_case(loopback, tmp_path, monkeypatch):
    """The design reads a data file, and is gone before any worker sees it."""
    stop = "always @(posedge ap_clk) if (n == 13) $fatal;\nendmodule"
    folder = build("mix", tmp_path / "design", ("endmodule", stop))
    cases = [generate_case(f"n{n}", Mix(n=n)) for n in (1, 13, 30, 40)]
    local = RtlDevice(find_design(folder, Mix), "icarus")
    device = ClusterDevice(local, Cluster(loopback.address))
    expected = {result.case: result for result in local.run(cases)}
    shutil.rmtree(folder)
    monkeypatch.setitem(LONG_CYCLES, "icarus", 1)

    # This worker's simulator hangs, so it surely holds a case when it is killed.
    started = tmp_path / "started"
    hanging = write_files(tmp_path / "bin", {"iverilog": f"#!/bin/sh\n>'{started}'\nsleep 50\n"})
    (hanging / "iverilog").chmod(0o755)
    doomed = loopback.worker("doomed", PATH=f"{hanging}{os.pathsep}{os.environ['PATH']}")
    before = set(loopback.folder.glob("lasting/cache/icarus/*/bench.vvp"))
    running = device.run(cases)
    results = [next(running)]
    deadline = time.monotonic() + 60
    while not started.exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    doomed.kill()
    results += running

    assert sorted(result.case.name for result in results) == [case.name for case in cases]
    for result in results:
        other = expected[result.case]
        assert (result.is_right, result.faults, result.notes, result.cycles) == (
            (other.is_right, other.faults, other.notes, other.cycles)
        )
    (wrong,) = (result for result in results if not result.is_right)
    assert f"{folder}/mix.v" in " ".join(wrong.notes)
    assert len(set(loopback.folder.glob("lasting/cache/icarus/*/bench.vvp")) - before) == 1


def test_the_longest_cases_start_first_and_follow_another(tmp_path):
    device = RtlDevice(find_design(edited_reference(tmp_path / "rtl")), "icarus", jobs=2)
    sizes = {"tiny": 1, "long": 40, "small": 2, "longest": 60}
    cases = [generate_case(name, Layer(chin=8, hin=n, win=n, chout=8)) for name, n in sizes.items()]
    planned = [[[case.name for case in part] for part in b] for b in rtl.batches(device, cases)]
    assert rough_cycles(cases[1].layer) > LONG_CYCLES["icarus"]
    assert planned == [
        [["longest"], ["tiny", "small"]],
        [["long"], ["tiny", "small"]],
        [["tiny", "small"], []],
    ]
    assert rtl.batches(replace(device, jobs=1), cases) == [(cases, [])]


def test_a_cluster_that_cannot_do_the_work_says_why(cli, tmp_path):
    write_cases([generate_case("a", Layer(chin=1, hin=1, win=1, chout=1))], tmp_path / "vectors")

    def refusal():
        command = ("cosim", tmp_path / "vectors", "--sim", "icarus")
        outcome = cli(*command, "--scheduler", loopback.address)
        assert outcome.status == 2 and "Traceback" not in outcome.err
        return " ".join(outcome.err.split())

    with Loopback(tmp_path) as loopback:
        with patience(2):
            assert "has had no workers for 2 s" in refusal()
        loopback.worker("odd")
        with distributed.Client(loopback.address, set_as_default=False) as client:

            def on_worker(code):
                client.run(exec, code, {})

            on_worker("import convsim_rtl.simulators as s; s._candidates = lambda *_: []")
            assert "cannot run the design: iverilog 11.0 or later is needed" in refusal()
            on_worker("import convsim.cluster.parcels as p; p.code_version = lambda: 'older'")
            assert f"another version of convsim (older, not {code_version()})" in refusal()
            on_worker("import sys; sys.modules['convsim.cluster'] = None")
            assert "has no convsim" in refusal()

        def works():
            loopback.scheduler.kill()
            yield int

        with patience(2), pytest.raises(ToolError, match="was lost"):
            list(Cluster(loopback.address).run(works()))


@pytest.mark.parametrize("command", [["csim"], ["cosim"], ["latency", "lenet5", "--rtl", "."]])
def test_a_scheduler_that_cannot_be_used(cli, command, monkeypatch):
    def refusal(address):
        outcome = cli(*command, "--scheduler", address)
        assert outcome.status == 2
        return " ".join(outcome.err.split())

    with socket.socket() as ours, patience(0.2):
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert f"no Dask scheduler answers at {address}" in refusal(address)
        ours.listen()  # and never answers
        assert f"no Dask scheduler answers at {address}" in refusal(address)
        assert "cannot be used" in refusal(address.replace("tcp", "mail"))
        assert "is empty" in refusal("")
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "install the 'cluster' extra" in refusal(address)

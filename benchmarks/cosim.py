"""Cycles a second of the usual cocotb testbench, of ours, and of a bare Verilator loop.

All three run the same RTL in the same Verilator with the same C++ compiler, on one core, and each
one's output is compared with the golden model's. Builds and process start-up are timed apart.
Any other core with AXI masters is compared with the bare loop alone.
"""

import argparse
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import cocotb_tools.config
import numpy as np
import psutil
from cocotb_tools.runner import get_runner

from convsim.cli._output import print_table
from convsim.core.addresses import register_values
from convsim.core.operation import Operation
from convsim.core.registers import CONTROL, GLOBAL_INTERRUPT_ENABLE, INTERRUPT_ENABLE
from convsim.cores.conv.layer import Layer
from convsim.layers import read_layers
from convsim.vectors import Case, generate_case, judge
from convsim.vectors.generate import complete
from convsim.vectors.select import choose_stimuli
from convsim_hls import CsimDevice, project_cases, reference_cases
from convsim_hls import find_design as find_cpp
from convsim_rtl import RandomMemory, RtlDesign, RtlDevice, find_design, reference_design
from convsim_rtl.compilers.verilator import HOT_FLAGS, VerilatorTools
from convsim_rtl.design.register_map import Slot
from convsim_rtl.image import paged_buffers

RIVALS = Path(__file__).resolve().parent / "cosim_rivals"
RUNS = 3
# The fewest with which HLS output builds. make cannot read a dependency whose path has a space.
BUILD_FLAGS = ("--no-timing", "-Wno-fatal", "--no-MMD")
MEMORY_SIGNALS = [
    *("ARVALID", "ARADDR", "ARLEN", "RVALID", "RREADY", "RDATA", "RLAST"),
    *("AWVALID", "AWADDR", "WVALID", "WDATA", "WSTRB", "WLAST", "BVALID", "BREADY"),
]
Run = Callable[[Case], tuple[int, float]]  # cycles and seconds


def plain_path(target: Path, link: Path) -> Path:
    """Verilator's makefiles take no path with a space, so they are given a link."""
    link.symlink_to(target)
    return link


def prepare_make(scratch: Path) -> None:
    """The rivals build with make, and must use the Verilator and compiler that we use."""
    tools = VerilatorTools()
    root = plain_path(tools.include.parent, scratch / "verilator")
    compiler = plain_path(Path(tools.compiler).parent, scratch / "bin") / Path(tools.compiler).name
    python = plain_path(Path(sys.executable), scratch / "python")
    os.environ["PATH"] = f"{os.environ['PATH']}{os.pathsep}{tools.verilator.parent}"
    os.environ["MAKEFLAGS"] = (
        f"VERILATOR_ROOT={root} CXX={compiler} LINK={compiler} AR=ar PYTHON3={python}"
    )


def register_writes(design: RtlDesign, layer: Operation) -> list[tuple[int, int, int]]:
    """The slave, offset and value of each word, ending with start."""
    binding = design.bind(layer.arguments)
    homes, values = binding.values | binding.pointers, register_values(layer, paged_buffers(layer))
    writes = []
    for argument in layer.arguments:
        slot, value = homes[argument.field], values[argument.name]
        assert isinstance(slot, Slot)
        words = range(-(-slot.bits // 32))
        writes += [(slot.slave, slot.offset + 4 * n, value >> 32 * n & 0xFFFF_FFFF) for n in words]
    control = design.registers.control or 0
    return writes + [
        (control, at, 1) for at in (GLOBAL_INTERRUPT_ENABLE, INTERRUPT_ENABLE, CONTROL)
    ]


def image(case: Case, output: np.ndarray) -> bytes:
    buffers, memory = {**case.inputs, **case.layer.split_outputs(output)}, b""
    for buffer, address in zip(case.layer.buffers, paged_buffers(case.layer), strict=True):
        memory = memory.ljust(address, b"\0") + buffers[buffer.field].tobytes()
    return memory


def checked_timing(case: Case, folder: Path) -> tuple[int, float]:
    if (folder / "memory.bin").read_bytes() != image(case, case.expected):
        sys.exit(f"{folder.name} gave a wrong output")
    cycles, seconds = json.loads((folder / "timing.json").read_text())
    return cycles, seconds


def usual_testbench(design: RtlDesign, folder: Path) -> Run:
    """cocotb's runner with its default flags."""
    runner = get_runner("verilator")
    links = {
        name: plain_path(getattr(cocotb_tools.config, name), folder.with_name(name))
        for name in ("share_dir", "libs_dir")
    }
    with patch.multiple(cocotb_tools.config, **links):  # our own builds outlive these links
        runner.build(
            sources=design.files,
            hdl_toplevel=design.top,
            build_args=BUILD_FLAGS,
            build_dir=folder,
            log_file=folder.with_suffix(".log"),
        )
    sys.path.append(str(RIVALS))

    def run(case: Case) -> tuple[int, float]:
        job = {
            "master": design.interface.masters[0].name,
            "slave": design.interface.slaves[0].name,
            "image": image(case, case.out_before),
            "writes": [write[1:] for write in register_writes(design, case.layer)],
        }
        (folder / "job.pickle").write_bytes(pickle.dumps(job))
        runner.test("usual_testbench", design.top, log_file=folder.with_suffix(".log"))
        return checked_timing(case, folder)

    return run


def bare_wiring(design: RtlDesign) -> str:
    interface, lines = design.interface, []
    links = {**interface.ties, "interrupt": "interrupt"}
    for bus in interface.buses:
        for signal, port in bus.ports.items():
            is_high = signal.endswith("READY") or (signal == "WSTRB" and bus in interface.slaves)
            if port.is_input:
                links[port.name] = "'1" if is_high else "'0"
    for index, bus in enumerate(interface.slaves):
        for signal in ("AWVALID", "WVALID"):
            links[bus.ports[signal].name] = f"{signal} && slave == {index}"
        links |= {bus.ports[signal].name: signal for signal in ("AWADDR", "WDATA")}
        links |= {bus.ports[signal].name: f"{signal}[{index}]" for signal in ("AWREADY", "WREADY")}
    for bus in interface.masters:
        ports = {signal: bus.ports[signal] for signal in MEMORY_SIGNALS}
        lines += [f"wire [{port.bits - 1}:0] {port.name};" for port in ports.values()]
        links |= {port.name: port.name for port in ports.values()}
        joined = "".join(f", .{signal}({port.name})" for signal, port in ports.items())
        settings = f"{bus.data_bits}, {int(design.description is not Layer)}"
        lines.append(f"bare_memory #({settings}) memory{bus.number} (.clk(clk){joined});")
    joined = ", ".join(f".{port}({wire})" for port, wire in links.items())
    return "\n".join([*lines, f"{design.top} core ({joined});\n"])


def bare_loop(design: RtlDesign, folder: Path) -> Run:
    """With Verilator's fastest settings, which assume that no X matters."""
    folder.mkdir()
    for name, text in {"wiring.svh": bare_wiring(design), **design.sources.stand_ins}.items():
        (folder / name).write_text(text)
    for path in design.data_files:
        shutil.copy(path, folder)
    macros = [f"-DWORD_BITS={8 * design.interface.word_bytes}", f"-I{folder}"]
    optimise = " ".join(HOT_FLAGS)
    build = [
        *("verilator", "--cc", "--exe", "--build", "-j", "0", "-O3", *BUILD_FLAGS),
        *("--x-assign", "fast", "--x-initial", "fast", "--output-split", "0"),
        *("--top-module", "bare", "-Mdir", folder, *macros),
        *("-MAKEFLAGS", f"OPT_FAST='{optimise}' OPT_GLOBAL='{optimise}'"),
        *design.files,
        *(folder / name for name in design.sources.stand_ins),
        *plain_path(RIVALS, folder.with_name("rivals")).glob("bare_loop.*"),
    ]
    subprocess.run(build, check=True, capture_output=True)

    def run(case: Case) -> tuple[int, float]:
        (folder / "memory.bin").write_bytes(image(case, case.out_before))
        words = register_writes(design, case.layer)
        writes = [str(slave << 56 | at << 32 | value) for slave, at, value in words]
        subprocess.run([folder / "Vbare", *writes], cwd=folder, check=True)
        return checked_timing(case, folder)

    return run


def processor_seconds() -> float:
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def ours(device: RtlDevice) -> Run:
    """Timed from loading the memory to reading it back, with every check on."""

    def run(case: Case) -> tuple[int, float]:
        with device.session() as call:
            call(case, most_cycles=1)  # starts the process
            began = processor_seconds()
            result = call(case)
            seconds = processor_seconds() - began
        if not (result.is_right and result.cycles):
            sys.exit("\n".join(judge(result).lines()))
        return result.cycles, seconds

    return run


def command_seconds(rtl: Path | None, cache: Path, *arguments: str) -> float:
    command = [sys.executable, "-m", "convsim", "cosim", *(["--rtl", str(rtl)] if rtl else [])]
    environment = os.environ | {"CONVSIM_CACHE": str(cache)}
    began = time.perf_counter()
    subprocess.run([*command, *arguments], check=True, capture_output=True, env=environment)
    return time.perf_counter() - began


def best_rates(setups: dict[str, tuple[Run, Case]]) -> dict[str, tuple[int, float]]:
    # In turns, so that a busy spell of the machine does not fall on one set-up alone.
    turns = [{name: run(job) for name, (run, job) in setups.items()} for _ in range(RUNS)]
    best = {name: min(turn[name] for turn in turns) for name in setups}
    return {name: (cycles, cycles / seconds) for name, (cycles, seconds) in best.items()}


def stock_case(lanes: int, side: int, chout: int) -> Case:
    layer = Layer(chin=4 * lanes, hin=side, win=side, chout=chout, lanes=lanes)
    return generate_case("speed", layer)


def compare(design: RtlDesign, lanes: int, scratch: Path) -> None:
    small, large = stock_case(lanes, 8, 16), stock_case(lanes, 28, 64)
    rates = best_rates(
        {
            "cocotb with AxiRam (the usual)": (usual_testbench(design, scratch / "usual"), small),
            "convsim": (ours(RtlDevice(design, "verilator")), large),
            "convsim, random memory": (ours(RtlDevice(design, "verilator", RandomMemory())), large),
            "bare Verilator loop": (bare_loop(design, scratch / "bare"), large),
            "convsim in Icarus": (ours(RtlDevice(design, "icarus")), stock_case(lanes, 4, 8)),
        }
    )
    usual, _, _, bare, _ = (rate for _, rate in rates.values())
    print_table(
        ["set-up", "cycles", "cycles/s", "x usual", "of bare loop"],
        (
            [name, cycles, round(rate), f"{rate / usual:.1f}", f"{rate / bare:.0%}"]
            for name, (cycles, rate) in rates.items()
        ),
    )


def compare_with_bare(design: RtlDesign, case: Case, scratch: Path) -> None:
    runs = {"convsim": ours(RtlDevice(design, "verilator"))}
    runs["bare Verilator loop"] = bare_loop(design, scratch / "bare")
    rates = best_rates({name: (run, case) for name, run in runs.items()})
    _, bare = rates["bare Verilator loop"]
    print_table(
        ["set-up", "cycles", "cycles/s", "of bare loop"],
        (
            [name, cycles, round(rate), f"{rate / bare:.0%}"]
            for name, (cycles, rate) in rates.items()
        ),
    )


def any_case(design: RtlDesign, source: Path | None, name: str | None) -> Case:
    """The suite's case of that name, or else one that takes a second or so."""
    if design.description is Layer and design.lanes and not name:
        return stock_case(design.lanes, 28, 32)
    if source and not design.description:
        return project_cases(source).cases[-1]
    description = design.require_description()
    only = [name] if name else []
    stimuli = choose_stimuli(description, design.lanes, 0, description.ARITHMETIC, only=only)
    chosen = min(stimuli, key=lambda stimulus: abs(stimulus.layer.steps() - 400_000))
    if source:
        return reference_cases(CsimDevice(find_cpp(source)), [chosen]).cases[0]
    return complete(chosen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rtl", type=Path, help="HLS output (default: the reference RTL)")
    parser.add_argument("--resnet", action="store_true", help="also run a layer of ResNet-18")
    parser.add_argument("--ip", help="the description of another core")
    parser.add_argument("--source", type=Path, help="the C++ that gives its expected outputs")
    parser.add_argument("--case", help="the case to compare with the bare loop on")
    parser.add_argument("--bare", action="store_true", help="compare only with the bare loop")
    options = parser.parse_args()
    design = find_design(options.rtl, options.ip) if options.rtl else reference_design()
    print(f"{design.folder}, best of {RUNS}")
    with tempfile.TemporaryDirectory() as scratch:
        prepare_make(Path(scratch))
        if options.bare or options.case or design.description is not Layer or not design.lanes:
            compare_with_bare(design, any_case(design, options.source, options.case), Path(scratch))
            return
        compare(design, design.lanes, Path(scratch))
        runs = {
            "one small case, empty cache": ("--case", "same_3x3"),
            "one small case, warm": ("--case", "same_3x3"),
            "the default suite, warm": (),
        }
        timed = partial(command_seconds, options.rtl, Path(scratch, "cache"))
        rows = [[name, f"{timed(*arguments):.2f}"] for name, arguments in runs.items()]
    if options.resnet:
        layers = read_layers("resnet18", design.lanes)
        name, layer = max(layers, key=lambda named: sum(named.layer.buffer_bytes))
        cycles, seconds = ours(RtlDevice(design, "verilator"))(generate_case(name, layer))
        rows.append([f"ResNet-18 {name}, {cycles:,} cycles", f"{seconds:.2f}"])
    print()
    print_table(["convsim cosim", "seconds"], rows)


if __name__ == "__main__":
    main()

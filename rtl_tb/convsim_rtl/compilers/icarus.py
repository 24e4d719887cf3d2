"""Building for Icarus Verilog."""

from pathlib import Path

from convsim.support.cache import cached_build
from convsim_rtl.compilers import staging
from convsim_rtl.simulators import find_tool, tool_version


def compile_bench(build: staging.BenchBuild) -> list[str | Path]:
    import cocotb_tools.config

    iverilog = find_tool("iverilog")
    files = staging.staged_files(build)
    arguments = ["-g2012", "-s", staging.TOP, *staging.source_arguments(build.design)]

    def make(folder: Path) -> None:
        with staging.stage(files) as scratch:
            staging.translate([iverilog, "-o", "bench.vvp", *arguments], scratch, build.design)
            (folder / "bench.vvp").write_bytes((scratch / "bench.vvp").read_bytes())

    inputs = [str(iverilog), str(tool_version(iverilog)), *arguments, *staging.key_parts(files)]
    return [
        iverilog.with_name("vvp"),
        "-n",  # $stop ends the simulation
        *("-m", cocotb_tools.config.lib_entry("vpi", "icarus")),
        cached_build("icarus", inputs, make) / "bench.vvp",
        *(["-fst", "+waves"] if build.waves else ["-none"]),
    ]

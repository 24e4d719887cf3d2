"""A self-checking test of an HLS core for a PYNQ board, written by convsim export.

Run it as root beside conv_vectors.npz. It saves each output for `convsim check`, and
timings.csv for `convsim calibrate`. Exit status: 0 passed, 1 failed, 2 could not run.
"""

import argparse
import json
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pynq

from convsim_hls.export.templates.pynq_driver import CoreDriver, allocate, find_core, find_dma

FORMAT_VERSION = 2
ALIGNMENT = 128  # bytes; the core ignores address bits below a bus word
GUARD_BYTES = 4096
GUARD = 0x5A


class GuardedBuffer:
    """Contiguous memory that holds aligned data between guard bytes."""

    def __init__(self, size: int) -> None:
        self.memory = allocate(size + 2 * GUARD_BYTES + ALIGNMENT)
        self.start = GUARD_BYTES + -int(self.memory.physical_address) % ALIGNMENT
        self.address = int(self.memory.physical_address) + self.start
        self.stop = self.start

    def load(self, data: Any) -> None:
        self.stop = self.start + data.nbytes
        self.memory[: self.stop + GUARD_BYTES] = GUARD
        self.memory[self.start : self.stop] = data.ravel().view(np.uint8)
        self.memory.flush()  # the core reads DDR, not the processor's cache

    def read(self) -> "tuple[Any, bool]":
        """The data's bytes, and whether the guards are intact."""
        self.memory.invalidate()  # the cache may hold lines from before the core wrote DDR
        values = np.array(self.memory[: self.stop + GUARD_BYTES])
        guards = np.concatenate([values[: self.start], values[self.stop :]])
        return values[self.start : self.stop], bool((guards == GUARD).all())


class StreamBuffer:
    """A DMA moves a whole array and no more, so each call has its own, with no guards."""

    def load(self, data: Any) -> None:
        self.memory = allocate(data.nbytes)
        self.memory[:] = data.ravel().view(np.uint8)
        self.memory.flush()

    def read(self) -> "tuple[Any, bool]":
        self.memory.invalidate()
        values = np.array(self.memory)
        self.memory.freebuffer()
        return values, True


def difference(name: str, got: Any, expected: Any, lanes: int) -> "list[str]":
    values, expected = got.view(expected.dtype), expected.ravel()
    bits = f"u{expected.itemsize}"
    are_both_nan = (values != values) & (expected != expected)
    wrong = np.flatnonzero((values.view(bits) != expected.view(bits)) & ~are_both_nan)
    return [
        f"{wrong.size} wrong in {name}: at word {first // lanes}, lane {first % lanes}, "
        f"expected {expected[first]} but got {values[first]}"
        for first in wrong[:1]
    ]


class Test:
    def __init__(self, description: Any, options: argparse.Namespace) -> None:
        overlay = pynq.Overlay(options.bitstream)
        self.specs, arguments = description["buffers"], description["arguments"]
        slaves = find_core(overlay.ip_dict, arguments, description["top"], options.ip)
        self.core = CoreDriver(slaves, arguments)
        self.buffers: Any = {
            spec["name"]: StreamBuffer()
            if spec["is_stream"]
            else GuardedBuffer(spec["largest_bytes"])
            for spec in self.specs
        }
        self.streams = [spec for spec in self.specs if spec["is_stream"]]
        self.dma: Any = find_dma(overlay, options.dma) if self.streams else None

    def fits(self, data: Any) -> bool:
        """Whether the DMA can move each stream in one transfer."""
        limit = getattr(self.dma, "buffer_max_size", 1 << 26)
        return all(data[spec["before"]].nbytes < limit for spec in self.streams)

    def run(self, case: Any, data: Any, dump: Path) -> "tuple[float, list[str]]":
        """The seconds that the call took, and what is wrong with its result."""
        addresses, transfers = {}, []
        for spec in sorted(self.specs, key=lambda spec: not spec["is_output"]):
            buffer = self.buffers[spec["name"]]
            buffer.load(data[spec["before"]])
            if spec["is_stream"]:
                channel = self.dma.recvchannel if spec["is_output"] else self.dma.sendchannel
                transfers.append((channel, buffer.memory))
            else:
                addresses[spec["name"]] = buffer.address
        self.core.set_arguments({**case["registers"], **addresses})
        seconds = self.core.call(case["timeout_seconds"], transfers)
        problems, outputs = [], []
        for spec in self.specs:
            got, is_guarded = self.buffers[spec["name"]].read()
            outputs += [got] * spec["is_output"]
            problems += difference(spec["name"], got, data[spec["after"]], spec["lanes"])
            if not is_guarded:
                problems.append(f"the core wrote outside {spec['name']}")
        np.concatenate(outputs).tofile(str(dump))
        return seconds, problems


def read_description(archive: Any) -> Any:
    description = json.loads(str(archive["description"]))
    if description["version"] == 1:  # always the stock convolution
        common = {"is_stream": False, "largest_bytes": 2 * description["largest_buffer_values"]}
        common["lanes"] = archive["expected_0"].shape[-1]
        description["buffers"] = [
            dict(common, name=name, before=before, after=after, is_output=before != after)
            for name, before, after in (
                ("feature_in", "feature_in", "feature_in"),
                ("W", "weights", "weights"),
                ("feature_out", "out_before", "expected"),
            )
        ]
        description.update(top="Conv", arguments=list(description["stock_offsets"]))
    elif description["version"] != FORMAT_VERSION:
        raise ValueError(f"the vectors have version {description['version']}; export them again")
    return description


def run_cases(archive: Any, options: argparse.Namespace) -> bool:
    description = read_description(archive)
    test = Test(description, options)
    cases, rows, left_out = description["cases"], [], 0
    keys = {spec[time] for spec in description["buffers"] for time in ("before", "after")}
    options.output.mkdir(parents=True, exist_ok=True)
    dumps = [options.output / f"{case['name']}.bin" for case in cases]
    for dump in filter(Path.exists, dumps):
        dump.unlink()  # an earlier run's dump must not pass for this one's
    for number, case in enumerate(cases):
        data = {key: archive[f"{key}_{number}"] for key in keys}
        if not test.fits(data):
            print(f"LEFT OUT {case['name']}: it is longer than the DMA's buffer length register")
            left_out += 1
            continue
        times: list[float] = []
        problems: list[str] = []
        try:
            while not problems and len(times) < max(options.repeats, 1):
                seconds, problems = test.run(case, data, dumps[number])
                times.append(seconds)
        except TimeoutError as error:
            print(f"FAIL {case['name']}: {error}")
            break  # software cannot stop the core, so no later case can run
        if problems:
            print(f"FAIL {case['name']}: {'; '.join(problems)}")
        else:
            print(f"PASS {case['name']} in {min(times):.6f} s")
            rows.append(f"{case['timing_row']}{min(times):.9f}\n")
    timings = description["timings_header"] + "\n" + "".join(rows)
    (options.output / "timings.csv").write_text(timings, encoding="utf-8")
    print(f"{len(rows)} of {len(cases)} cases passed; dumps and timings are in {options.output}")
    return 0 < len(rows) == len(cases) - left_out


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bitstream", help="the .bit file, with its .hwh beside it")
    parser.add_argument("--ip", help="the core's name in the block design, if there are several")
    parser.add_argument("--dma", help="the name of its AXI DMA, if there are several")
    parser.add_argument("--repeats", type=int, default=3, help="runs of a case; the best is timed")
    parser.add_argument("-o", "--output", type=Path, default=Path("results"), help="a folder")
    options = parser.parse_args()
    try:
        with Path(__file__).with_name("conv_vectors.npz").open("rb") as file:
            return 0 if run_cases(np.load(file), options) else 1
    except (ValueError, KeyError, OSError, EOFError, RuntimeError, zipfile.BadZipFile) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())

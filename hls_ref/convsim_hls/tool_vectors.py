"""Reads the calls that the vendor's co-simulation left in a solution's sim/tv folder."""

import re
from pathlib import Path

import numpy as np

from convsim.core.arguments import Argument, Array, Buffer, Operands, Scalar
from convsim.core.operation import Stimulus
from convsim.core.raw import RawCall
from convsim.support.errors import InputError
from convsim.support.files import read_text
from convsim.vectors import Case
from convsim.vectors.generate import complete
from convsim_hls.binding import RETURN
from convsim_hls.contents import FIELDS

_FILE = re.compile(r"c\.\w+\.autotv(in|out)_(\w+)\.dat")
_STREAM_PART = re.compile(rf"(\w+?)(?:_V_({'|'.join(FIELDS)}))?(?:_V)*")
_TRANSACTION = re.compile(r"\[\[transaction\]\]\s*\d+(.*?)\[\[/transaction\]\]", re.DOTALL)
_NOT_HEXADECIMAL = re.compile(r"(?<!\S)(?!0x[0-9a-fA-F]+(?!\S))\S+")
_POINTER = re.compile(r"(\w+) <= (\d+) \* DATA_byte_num;")
_STEPS_PER_WORD = 16  # the files do not say how much work a call is

HexWords = list[str]  # in hexadecimal
Files = dict[tuple[str, bool], list[HexWords]]  # by name, and whether it is an output


def find_tool_vectors(source: Path, near: Path | None = None) -> Path | None:
    """Those of the solution that holds `near`, else the project's only ones."""
    above = [near.resolve(), *near.resolve().parents[:3]] if near else []
    if found := [folder / "sim" / "tv" for folder in above if (folder / "sim" / "tv").is_dir()]:
        return found[0]
    folder = source if source.is_dir() else source.parent
    found = [path for depth in range(4) for path in folder.glob(f"{'*/' * depth}sim/tv")]
    return found[0] if len(found) == 1 else None


def read_tool_vectors(folder: Path) -> list[Case]:
    """One case for each transaction, which expects what the vendor's run of the C++ gave."""
    files = {
        (match[2], match[1] == "out"): _transactions(path)
        for path in sorted((folder / "cdatafile").glob("*.dat"))
        if (match := _FILE.fullmatch(path.name))
    }
    files = {key: transactions for key, transactions in files.items() if transactions}
    listed = folder / "cdatafile" / "ref.tcl"
    wanted = re.findall(r"\{(\w+) \d+\}", read_text(listed)) if listed.is_file() else []
    if absent := sorted(set(wanted) - {name for name, _ in files}):
        raise InputError(f"{folder} lacks the values of {', '.join(absent)}")
    counts = {len(transactions) for transactions in files.values()}
    if len(counts) != 1 or not any(is_output for _, is_output in files):
        raise InputError(f"{folder} does not hold the inputs and outputs of whole calls")
    sizes = (folder / "stream_size").glob("stream_size_*.dat")
    streams = {path.stem.split("_", 3)[3] for path in sizes}
    pointers = _split_memories(folder, files)
    for (name, _), transactions in files.items():
        if name not in streams | pointers and any(len(words) != 1 for words in transactions):
            raise InputError(
                f"{folder} holds the memory {name} without saying which pointer reaches which part "
                f"of it; Vivado HLS says so in sim/verilog/AESL_axi_master_{name}.v"
            )
    return [_case(number, files, streams, pointers) for number in range(counts.pop())]


def _split_memories(folder: Path, files: Files) -> set[str]:
    """Replaces each master's memory by the parts that its pointers reach, and names those.

    The files do not say which parts a call writes, so all of a written memory are outputs.
    """
    pointers = set()
    for model in sorted((folder.parent / "verilog").glob("AESL_axi_master_*.v")):
        master = model.stem.removeprefix("AESL_axi_master_")
        starts = sorted((int(word), name) for name, word in _POINTER.findall(read_text(model)))
        for is_output in (False, True) if starts else ():
            if not (memories := files.pop((master, is_output), None)):
                continue
            stops = [*(start for start, _ in starts[1:]), None]
            for (start, name), stop in zip(starts, stops, strict=True):
                parts = files[name, is_output] = [memory[start:stop] for memory in memories]
                pointers.add(name)
                if min(map(len, parts)) < 2:
                    raise InputError(
                        f"{folder} holds only the first word behind {name}; give its m_axi pragma "
                        "a depth=, and run the vendor's co-simulation again"
                    )
    return pointers


def _transactions(path: Path) -> list[HexWords]:
    blocks = _TRANSACTION.findall(read_text(path))
    for block in blocks:
        if other := _NOT_HEXADECIMAL.search(block):
            raise InputError(f"{path} holds {other[0][:40]!r}, which is not a hexadecimal number")
    return [block.replace("0x", "").split() for block in blocks]


def _case(number: int, files: Files, streams: set[str], pointers: set[str]) -> Case:
    arguments: list[Argument] = []
    values, before, after = [], {}, {}
    for (written, is_output), transactions in files.items():
        if not is_output and (written, True) in files:
            continue
        words, parts = transactions[number], _STREAM_PART.fullmatch(written)
        assert parts
        name = RETURN if written == "ap_return" else parts[1]
        if written not in streams | pointers and not is_output:
            widest = max(int(words[0], 16).bit_length() for words in transactions)
            arguments.append(Scalar(name, name, max(widest, 1)))
            values.append(int(words[0], 16))
            continue
        side = parts[2] if parts[2] != "data" else None
        name = f"{name}.{side}" if side else name
        field, array = name.replace(".", "_"), _array(words, is_side=bool(side))
        arguments.append(Buffer(name, field, array.dtype.type, is_output, written in streams))
        before[field] = after[field] = array
        if is_output:
            earlier = None if written in streams else files.get((written, False))
            before[field] = (
                _array(earlier[number], is_side=False) if earlier else np.zeros_like(array)
            )
    call = RawCall(
        signature=tuple(arguments),
        values=tuple(values),
        buffer_shapes=tuple(array.shape for array in before.values()),
        work=_STEPS_PER_WORD * max(map(len, before.values())),
    )
    stimulus = Stimulus(f"call_{number + 1}", call, Operands(before, call.ARITHMETIC))
    return complete(stimulus, expected=call.join_outputs(after))


def _array(words: HexWords, is_side: bool) -> Array:
    """Vivado HLS writes one digit more than a word has, and Vitis HLS does not."""
    numbers = [int(word, 16) for word in words]
    if is_side:
        return np.array(numbers, np.min_scalar_type(max(numbers, default=0)))
    size = max((len(word) // 2 for word in words), default=1)
    size = max(size, -(-max(numbers, default=1).bit_length() // 8), 1)
    data = b"".join(number.to_bytes(size, "little") for number in numbers)
    value_bytes = size if size in (1, 2, 4) else 2 - size % 2
    values = np.frombuffer(data, f"<i{value_bytes}")
    return values if size == value_bytes else values.reshape(-1, size // value_bytes)

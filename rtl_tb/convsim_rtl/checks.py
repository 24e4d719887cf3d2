"""What a plain call cannot show: an awkward memory, the control block, and reset in mid-call.

Each check compares the core with its own plain call, so wrong arithmetic does not fail it too.
"""

import contextlib
import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from convsim.core.noise import Noise
from convsim.support import process
from convsim.support.errors import InputError, ToolError
from convsim.vectors import Case, Check, generate_case
from convsim_rtl.design import RtlDesign
from convsim_rtl.device import RtlDevice, RtlSession
from convsim_rtl.memories import AWKWARD_STYLES, IDEAL_MEMORY, AwkwardMemory
from convsim_rtl.result import RtlResult
from convsim_rtl.simulators import choose_simulator
from convsim_rtl.workload import rough_cycles

_SHORT_CALL = {"verilator": 16_000, "icarus": 1_600}  # cycles
_MOST_CALLS = {"verilator": 8, "icarus": 2}
_FEWEST_CALLS = 3  # with fewer short ones among the cases, the description makes more
_LONGEST_CALL = 300  # times a short one. The checks make about 25 calls.
_ICARUS_WORK = 2_000_000_000  # cycles times bytes of Verilog, which is a few seconds
_MOST_ICARUS_CYCLES = 3000
_CONTROL_CHECKS = {
    "read-back": "every register reads back what was written",
    "polling": "ap_start, ap_done and ap_idle follow a call",
    "interrupts": "each interrupt follows its enables and its status",
    "auto-restart": "the core starts again by itself, and stops when told",
    "reset": "a reset during a call leaves the core idle and right",
}


class _Plain(NamedTuple):
    """A case that expects what the core gave in a plain call."""

    case: Case
    cycles: int
    is_given: bool
    is_whole: bool = True  # or else it is too long, and only its beginning is run


def run_with_checks(
    device: RtlDevice,
    cases: Sequence[Case],
    *,
    ordered: bool = False,
    results: Iterator[RtlResult] | None = None,
) -> Iterator[RtlResult | Check]:
    """The results, and then the checks, which run beside them unless the device has one job.

    `results` are those of the cases, if they run elsewhere than on `device`.
    """
    checks = run_checks(device, cases, ordered=ordered)
    with _beside(device, checks) as finished:
        yield from results or device.run(cases)
        yield from finished


@contextlib.contextmanager
def _beside(device: RtlDevice, checks: Iterator[Check]) -> Iterator[Iterator[Check]]:
    if process.job_count(device.jobs) == 1:
        yield checks
    else:
        with process.in_background(list, [checks], 1) as lists:
            yield itertools.chain.from_iterable(lists)


def run_checks(
    device: RtlDevice, cases: Sequence[Case], *, ordered: bool = False
) -> Iterator[Check]:
    """On a few short calls among `cases`. `ordered` says that a call may need those before it."""
    simulator = choose_simulator(device.simulator)
    device = replace(device, simulator=simulator, memory=IDEAL_MEMORY, poll=False, waves=None)
    with device.session() as call, replace(device, simulator="icarus").session() as in_icarus:
        if simulator != "icarus":
            with contextlib.suppress(InputError, ToolError):  # its check will say why
                in_icarus.start(min(cases, key=lambda case: sum(case.layer.buffer_bytes)))
        plain = _plain_calls(call, device, cases[:1] if ordered else cases)
        if not plain:
            names = ("awkward memory", *_control_checks(device.design))
            yield from (Check(name, None, "no plain call ended well") for name in names)
            return
        given = [each.case.name for each in plain if each.is_given] or [cases[0].name]
        shortest = [min(plain, key=lambda each: each.cycles)] * (simulator != "icarus")
        unknowns = (_unknowns(in_icarus, device.design, each, given) for each in shortest)
        with _beside(device, unknowns) as finished:
            yield from _repeated_calls(call, device, plain, given, ordered)
            yield from finished


def _repeated_calls(
    call: RtlSession, device: RtlDevice, plain: list[_Plain], given: list[str], ordered: bool
) -> Iterator[Check]:
    is_whole = plain[0].is_whole
    keeps_state = is_whole and not call(plain[0].case, most_cycles=None).is_right
    if keeps_state and not ordered:
        text = f"{plain[0].case.name} gives another result when it is run again"
        yield Check("repeated call", False, text, repeat={"--case": given[:1]})
    yield _awkward_memory(call, plain, given, compares=not keeps_state)
    target = _SHORT_CALL[choose_simulator(device.simulator)] // 8
    case, cycles, is_given, _ = min(plain, key=lambda each: abs(each.cycles - target))
    for name in _control_checks(device.design):
        if not is_whole and name != "read-back":
            yield Check(name, None, f"the shortest call takes over {cycles:,} cycles")
        elif keeps_state and name == "reset":
            yield Check(name, None, "the core keeps state between calls, which a reset spoils")
        else:
            began = time.perf_counter()
            faults = call(case, name, cycles=cycles, compares=not keeps_state).faults
            repeat = {"--case": [case.name] if is_given else given}
            text = "\n".join(faults) or _CONTROL_CHECKS[name]
            yield Check(name, not faults, text, time.perf_counter() - began, repeat=repeat)


def _control_checks(design: RtlDesign) -> list[str]:
    has_block = design.registers.control is not None
    has_interrupt = has_block and design.interface.has_interrupt
    applies = {
        "read-back": has_interrupt or design.registers.slots,
        "polling": has_block,
        "interrupts": has_interrupt,
        "auto-restart": has_interrupt,
    }
    return [name for name in _CONTROL_CHECKS if applies.get(name, True)]


def _plain_calls(call: RtlSession, device: RtlDevice, cases: Sequence[Case]) -> list[_Plain]:
    """Some calls that end well under the ideal memory."""
    simulator = choose_simulator(device.simulator)
    short, most = _SHORT_CALL[simulator], _MOST_CALLS[simulator]
    by_size = sorted(cases, key=lambda case: rough_cycles(case.layer))
    chosen = [case for case in by_size if rough_cycles(case.layer) <= short]
    chosen = chosen[:: -max(-(-len(chosen) // most), 1)][::-1]
    spare = list(_small_cases(cases[0], short)) if len(chosen) < min(_FEWEST_CALLS, most) else []
    plain: list[_Plain] = []
    for case in dict.fromkeys([*chosen, *spare, by_size[0]]):
        if plain and (case not in chosen + spare or sum(p.cycles for p in plain) > most * short):
            break
        is_given = case not in spare
        result = call(case, most_cycles=short * (_LONGEST_CALL if is_given else 20))
        if result.cut_short and is_given and not plain:
            return [_Plain(case, short * _LONGEST_CALL, is_given, is_whole=False)]
        if result.output is None or result.faults or result.unknown is not None:
            if result.ran_away and is_given:
                break
        elif is_given or result.is_right:  # one of our own making may be past the core's limits
            assert result.activity
            own = replace(case, expected=result.output)
            plain.append(_Plain(own, sum(result.activity[:3]), is_given))
    return plain


def _small_cases(like: Case, cycles: int) -> Iterator[Case]:
    description = type(like.layer)
    for number in range(_FEWEST_CALLS * description.has_reference()):
        name = f"a small random call ({number + 1})"
        with contextlib.suppress(InputError):
            layer = description.random(Noise(0, name), like.layer.lanes, cycles // 16)
            yield generate_case(name, layer, arithmetic=like.arithmetic)


def _awkward_memory(
    call: RtlSession, plain: list[_Plain], given: list[str], compares: bool
) -> Check:
    began, cycles = time.perf_counter(), 0
    for case, length, is_given, is_whole in plain:
        for memory in map(AwkwardMemory, range(len(AWKWARD_STYLES))):
            result = call(case, timing=memory, most_cycles=None if is_whole else length // 4)
            cycles += result.cycles or 0
            if not result.cut_short and (result.faults or (compares and not result.is_right)):
                lines = [*_trouble(result), f"in {case.name}, with a memory where {memory.style}"]
                repeat = {"--case": case.name, "--memory": "awkward", "--seed": memory.seed}
                repeat |= dict.fromkeys(("--read-latency", "--write-latency", "--port-bits"))
                return Check(
                    "awkward memory",
                    False,
                    "\n".join(lines),
                    time.perf_counter() - began,
                    repeat=repeat if is_given else {"--case": given},
                )
    text = f"{len(AWKWARD_STYLES)} kinds of stalls on {', '.join(each.case.name for each in plain)}"
    return Check("awkward memory", True, text, time.perf_counter() - began, cycles)


def _trouble(result: RtlResult) -> list[str]:
    wrong = "the output differs from that under the ideal memory"
    return [*(result.faults or [wrong]), *result.notes]


def _unknowns(in_icarus: RtlSession, design: RtlDesign, plain: _Plain, given: list[str]) -> Check:
    """Verilator has no X, so Icarus runs the beginning of one call."""
    began = time.perf_counter()
    size = sum(path.stat().st_size for path in design.files)
    cycles = min(_MOST_ICARUS_CYCLES, _ICARUS_WORK // size)
    try:
        result = in_icarus(plain.case, most_cycles=cycles)
    except (InputError, ToolError) as error:
        return Check("X and Z", None, f"it needs Icarus: {' '.join(str(error).splitlines()[:2])}")
    faults = [fault for fault in result.faults if "X or Z" in fault]
    if result.faults and not (faults or result.cut_short):
        return Check("X and Z", None, f"Icarus could not run the call: {result.faults[0]}")
    text = (
        "\n".join(faults) or f"no control signal is X or Z in Icarus, for up to {cycles:,} cycles"
    )
    repeat = {"--sim": "icarus", "--case": [plain.case.name] if plain.is_given else given}
    return Check("X and Z", not faults, text, time.perf_counter() - began, repeat=repeat)

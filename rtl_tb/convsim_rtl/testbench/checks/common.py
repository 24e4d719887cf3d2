"""What the checks share."""

from typing import NamedTuple

from convsim.vectors.case import Case
from convsim_rtl.result import RtlResult
from convsim_rtl.testbench.bench import Bench
from convsim_rtl.testbench.harness import BusFault, cycles_pass

_PIN_CYCLES = 4  # for `interrupt` to follow a register


def require(condition: object, problem: str) -> None:
    if not condition:
        raise BusFault(problem)


class PlainCall(NamedTuple):
    case: Case  # one that is right in a plain call
    cycles: int  # that this took
    compares: bool  # whether it must give the same output each time

    def require_right(self, result: RtlResult, when: str) -> None:
        require(not result.faults, f"{when}: {''.join(result.faults[:1])}")
        is_right = result.is_right or not self.compares
        require(is_right, f"{when}, the output differs from that of a plain call")


async def interrupt_is_high(bench: Bench) -> bool:
    await cycles_pass(_PIN_CYCLES)
    return bool(bench.dut.interrupt.value != 0)

"""The checks that run inside the simulator. Each raises BusFault at the first fault."""

from convsim.vectors.case import Case
from convsim_rtl.result import RtlResult
from convsim_rtl.testbench.bench import Bench
from convsim_rtl.testbench.checks import control, reset
from convsim_rtl.testbench.checks.common import PlainCall
from convsim_rtl.testbench.harness import BusFault

_CHECKS = {
    "read-back": control.read_back,
    "polling": control.polling,
    "interrupts": control.interrupts,
    "auto-restart": control.auto_restart,
    "reset": reset.reset_in_a_call,
}


async def run_check(bench: Bench, name: str, case: Case, cycles: int, compares: bool) -> RtlResult:
    """What went wrong, if anything, is the result's fault."""
    bench.needs_reset = True
    try:
        await _CHECKS[name](bench, PlainCall(case, cycles, compares))
    except BusFault as fault:
        return RtlResult(case=case, faults=(str(fault),))
    finally:
        bench.needs_reset = True
    return RtlResult(case=case)

"""C simulation of a project that nothing describes: its own testbench, with bounds checks."""

from convsim.support.errors import InputError
from convsim.support.process import in_parallel
from convsim.vectors import Check
from convsim_hls.build import Optimisation
from convsim_hls.contents import PortContents
from convsim_hls.device import CsimDevice
from convsim_hls.execute import TIMED_OUT, Reply
from convsim_hls.recording import TESTBENCH_SECONDS, VERDICT_SECONDS, Recording, ended
from convsim_hls.session import CppSession

_LITERAL_STEPS = 200_000


def check_recording(device: CsimDevice, recording: Recording) -> list[Check]:
    """Each call again, alone and between fences, then the testbench's own verdict.

    A call that cannot be judged has `passed` None. The testbench passes only by returning 0.
    """
    ending = recording.ending
    seconds = device.timeout or (VERDICT_SECONDS if ending else TESTBENCH_SECONDS)

    def replay(entry: tuple[str, list[PortContents]]) -> Check:
        name, ports = entry
        if name == recording.unfinished and ending and ending.status == TIMED_OUT:
            return Check(name, None, f"the testbench {ended(ending)}, in this call")
        with CppSession(recording.program, tolerant=True) as session:
            reply = session.send(ports, seconds, measure=True)
        if reply.ports is not None and not reply.ending.strays:
            # Measuring lets a call run past its buffers, and the optimiser drops unused reads.
            is_small = reply.steps <= _LITERAL_STEPS
            program = (
                device.builder().program(Optimisation.LITERAL) if is_small else recording.program
            )
            with CppSession(program, tolerant=True) as session:
                reply = session.send(ports, seconds)._replace(steps=reply.steps)
        return _judged(name, reply, recording)

    checks = list(in_parallel(replay, recording.calls.items(), device.jobs))
    if ending:
        checks.append(_testbench_check(recording))
    if all(check.passed is None for check in checks):
        raise InputError(f"no call could be checked: {checks[0].text}")
    return checks


def _judged(name: str, reply: Reply, recording: Recording) -> Check:
    ending = reply.ending
    # The testbench may pass a pointer into the middle of an array. Its own run checks those.
    is_mid_array = recording.ending and any(stray.is_before for stray in ending.strays)
    if not reply.faults:
        return Check(name, True, f"{reply.steps:,} steps, all within bounds", ending.seconds)
    # A call that returned in the testbench may crash without the state that others left.
    is_cut_short = ending.status is not None and not any(stray.port for stray in ending.strays)
    has_returned = recording.ending and name != recording.unfinished
    is_unclear = recording.is_guessed or is_mid_array or (is_cut_short and has_returned)
    lines = reply.faults
    if recording.ending and any(stray.port for stray in ending.strays):
        lines.append("either the design goes too far, or the testbench's array is too small")
    return Check(name, None if is_unclear else False, "\n".join(lines), ending.seconds)


def _testbench_check(recording: Recording) -> Check:
    ending = recording.ending
    assert ending
    designs = [stray for stray in ending.strays if stray.is_designs]
    if designs:
        return Check("testbench", False, "\n".join(s.summary for s in designs), ending.seconds)
    lines = [f"it {ended(ending)}"]
    if ending.status == TIMED_OUT:
        lines.append("either a loop is endless, or it is only slow")
    elif ending.status and ending.strays:
        lines.append(
            "either the design is wrong, or the fault in the testbench's own code misled it"
        )
    return Check("testbench", ending.status == 0, "\n".join(lines), ending.seconds)

"""Turns a project's own calls into cases that expect what its C++ gives."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from convsim.core.arguments import Array, Operands
from convsim.core.noise import Noise
from convsim.core.operation import Stimulus
from convsim.support.errors import InputError
from convsim.support.process import in_parallel
from convsim.vectors import Case
from convsim.vectors.case import differing
from convsim.vectors.generate import complete
from convsim_hls.device import CsimDevice
from convsim_hls.execute import TIMED_OUT, Reply
from convsim_hls.measured import as_stimuli
from convsim_hls.preprocess import CompileError, MissingHeaderError
from convsim_hls.project import find_design
from convsim_hls.recording import TESTBENCH_SECONDS, Recording, record
from convsim_hls.reference import stray_notes
from convsim_hls.session import CppSession, Outcome
from convsim_hls.tool_vectors import find_tool_vectors, read_tool_vectors

_ORDINARY_FLOATS = (1e-12, 1e12)


class ProjectCases(NamedTuple):
    cases: list[Case]  # in the order of the calls
    notes: list[str]
    left_out: dict[str, str]  # why, by the call's name
    ordered: bool  # they are right only in this order, in one run with no reset
    origin: str  # of the expected outputs


def project_cases(
    source: Path | str,
    *,
    top: str | None = None,
    flags: Sequence[str] = (),
    seed: int = 0,
    most_steps: int | None = None,
    near: Path | None = None,
    jobs: int | None = None,
) -> ProjectCases:
    """Each call of the testbench, and each again with random data.

    With no C++ that runs, they come from the sim/tv folder of the solution that `near` is in,
    or else of the project. Raises InputError or ToolError if there is none.
    """
    try:
        device = CsimDevice(find_design(source, top=top, flags=flags), jobs=jobs)
        recording = record(device, seed)
    except (InputError, MissingHeaderError) as error:
        if not (folder := find_tool_vectors(Path(source), near)):
            raise
        why = error.summary() if isinstance(error, CompileError) else error
        try:
            cases = read_tool_vectors(folder)
        except InputError as unusable:
            raise InputError(f"{why}\nNor can the vendor's vectors stand in: {unusable}") from None
        return ProjectCases(cases, [f"the C++ cannot be run: {why}"], {}, True, str(folder))
    return _Replay(device, recording, seed, most_steps).cases()


class _Replay:
    def __init__(
        self, device: CsimDevice, recording: Recording, seed: int, most_steps: int | None
    ) -> None:
        self._device, self._recording, self._seed = device, recording, seed
        self._program, self._most_steps = recording.program, most_steps
        self._seconds = device.timeout or TESTBENCH_SECONDS
        self._notes = list(recording.notes)
        self._left_out: dict[str, str] = {}

    def cases(self) -> ProjectCases:
        stimuli = as_stimuli(self._program.signature, self._recording.calls, dict(self._measured()))
        varied = in_parallel(self._with_random_data, stimuli, self._device.jobs)
        planned = [
            stimulus
            for pair in zip(stimuli, list(varied), strict=True)
            for stimulus in pair
            if stimulus
        ]
        with CppSession(self._program, tolerant=True) as session:
            outcomes = [session.call(s.layer, s.inputs, self._seconds) for s in planned]
        cases = []
        for stimulus, outcome in zip(planned, outcomes, strict=True):
            if outcome.is_sound:
                cases.append(complete(stimulus, self._seed, outcome.output))
            else:
                self._left_out[stimulus.name] = f"in the C++, {outcome.faults[0]}"
        ordered = any(in_parallel(self._needs_others, cases[1:], self._device.jobs))
        top = self._program.signature.definition.name
        return ProjectCases(cases, self._notes, self._left_out, ordered, f"the C++ of {top}")

    def _measured(self) -> Iterator[tuple[str, Reply]]:
        """The calls that can be replayed, with how much of each buffer they used."""
        ending, replies = self._recording.ending, []
        with CppSession(self._program, tolerant=True) as session:
            for name, ports in self._recording.calls.items():
                if name == self._recording.unfinished and ending and ending.status == TIMED_OUT:
                    self._left_out[name] = f"its C++ did not finish in {self._seconds:g} s"
                    continue
                reply = session.send(ports, self._seconds, measure=True)
                if reply.ending.strays:
                    session.restart()  # so that the next call's are reported too
                if reply.ports is None or reply.ending.is_starved:
                    self._left_out[name] = f"in the C++, {reply.faults[-1]}"
                elif self._most_steps and reply.steps > self._most_steps:
                    self._left_out[name] = f"it takes {reply.steps:,} steps, too long to simulate"
                else:
                    replies.append((name, reply))
                    yield name, reply
        self._notes += stray_notes(replies)

    def _alone(self, stimulus: Stimulus) -> Outcome:
        with CppSession(self._program, tolerant=True) as session:
            return session.call(stimulus.layer, stimulus.inputs, self._seconds)

    def _needs_others(self, case: Case) -> bool:
        output = self._alone(Stimulus(case.name, case.layer, case.before)).output
        return output is None or bool(differing(case.expected, output).any())

    def _with_random_data(self, recorded: Stimulus) -> Stimulus | None:
        """Of a few sizes of value, the one whose outputs vary most, and so hide least."""
        name, best, most = f"{recorded.name}_random", None, 0
        ports = {port.name: port for port in self._program.signature.ports}
        for quarters in range(3):
            noise, inputs = Noise(self._seed, name), dict(recorded.inputs)
            for buffer in recorded.layer.buffers:
                old = inputs[buffer.field]
                # A lone value is likely to be a setting, and side channels frame the data.
                if old.size > 1 and buffer.name in ports:
                    inputs[buffer.field] = ports[buffer.name].narrowed(_fresh(old, noise, quarters))
            trial = Stimulus(name, recorded.layer, Operands(inputs, recorded.inputs.arithmetic))
            outcome = self._alone(trial)
            if outcome.is_sound and outcome.output is not None:
                written = outcome.output[
                    differing(trial.layer.join_outputs(inputs), outcome.output)
                ]
                if (variety := np.unique(written).size + 1) > most:
                    best, most = trial, variety
                if most > 0.8 * min(written.size, 1 << 8 * written.itemsize - 1):
                    break
        if not best:
            self._left_out[name] = f"its C++ cannot take random data: {outcome.faults[0]}"
        return best


def _fresh(old: Array, noise: Noise, quarters: int) -> Array:
    """Integers lose some quarters of their bits."""
    if old.dtype.kind == "f":
        return noise.full_range(old.shape, old.dtype)
    if _holds_floats(old):
        return noise.full_range((old.nbytes // 4,), np.float32).view(old.dtype).reshape(old.shape)
    return noise.any_magnitude(old.shape, old.dtype) >> 2 * quarters * old.itemsize


def _holds_floats(words: Array) -> bool:
    """Random bits would include subnormal floats, which the vendor's operators flush to zero."""
    if words.nbytes % 4 or not words.any():
        return False
    sizes = np.abs(words.ravel().view(np.float32))
    low, high = _ORDINARY_FLOATS
    return bool(((sizes == 0) | (sizes > low) & (sizes < high)).all())

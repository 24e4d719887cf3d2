"""The user's C++ as the reference, for a description that has none."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from convsim.core.operation import Stimulus
from convsim.support.errors import InputError
from convsim.support.process import in_parallel
from convsim.vectors import Case
from convsim.vectors.generate import complete
from convsim_hls.build import Optimisation
from convsim_hls.device import CsimDevice
from convsim_hls.execute import Reply
from convsim_hls.session import CppSession, Outcome


class Reference(NamedTuple):
    cases: list[Case]
    notes: list[str]  # what the C++ did wrong, though it gave outputs


def reference_cases(
    device: CsimDevice, stimuli: Iterable[Stimulus], seed: int | None = None, *, strict: bool = True
) -> Reference:
    """Cases that expect what the device's C++ gives, each as the first call of a process.

    A call that gives no sound output raises InputError. If not `strict`, it expects no change.
    """
    stimuli = list(stimuli)
    program = device.builder().program(Optimisation.FAST)
    device.check_fit(program, [(stimulus.name, stimulus.layer) for stimulus in stimuli])

    def run(stimulus: Stimulus) -> tuple[Case, Outcome]:
        name, layer, inputs = stimulus
        with CppSession(program, tolerant=True) as session:
            outcome = session.call(layer, inputs, device.seconds(layer))
        if strict and not outcome.is_sound:
            raise InputError(
                f"the C++ cannot be the reference for the case {name} ({layer.describe()}): "
                f"{'; '.join(outcome.faults[:2])}"
            )
        output = layer.join_outputs(inputs) if outcome.output is None else outcome.output
        return complete(stimulus, seed, output), outcome

    done = list(in_parallel(run, stimuli, device.jobs))
    return Reference([case for case, _ in done], stray_notes([(c.name, o.reply) for c, o in done]))


def stray_notes(replies: Sequence[tuple[str, Reply]]) -> list[str]:
    """One note for each distinct access out of bounds, with the first case that made it."""
    first: dict[str, str] = {}
    for name, reply in replies:
        for stray in reply.ending.strays:
            first.setdefault(stray.place, f"in the C++ of {name}, {stray.summary}")
    return list(first.values())

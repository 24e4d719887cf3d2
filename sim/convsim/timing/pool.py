"""The cycles of one call of the stream pool, with a source and a sink that never stall."""

from dataclasses import dataclass

from convsim.core.operation import Operation
from convsim.cores.conv.geometry import DEFAULT_LANES
from convsim.cores.pool.stream import Pool
from convsim.support.errors import InputError
from convsim.timing.model import CallFigures

SECOND_STAGE_CYCLES = 3  # for each word that the first stage passes on
CALL_OVERHEAD = 48


@dataclass(frozen=True)
class PoolEstimate(CallFigures):
    layer: Pool
    cycles: int
    reads: int  # beats of each stream
    writes: int

    @property
    def is_projection(self) -> bool:
        """Whether no RTL with this K was ever timed."""
        return self.layer.lanes != DEFAULT_LANES


def estimate_pool(layer: Operation, host_cycles: int = 0) -> PoolEstimate:
    """The first stage reads a word a cycle, and passes one on for each kx.

    So a call lasts as long as the worst word's wait to be read, plus the second stage's time for
    all the words after it. That is linear in the word's row and column: the worst is at a corner.
    """
    if not isinstance(layer, Pool):
        raise InputError(
            f"the cycles of {type(layer).__name__} depend on its build, so they need its RTL"
        )
    groups, win, wout, kx = layer.groups, layer.win, layer.wout, layer.kx
    rows = (groups - 1) * layer.hin + layer.hout * layer.ky  # up to the last output
    words = [(row, column) for row in (0, rows - 1) for column in (1, wout)]
    if layer.hin % layer.ky:
        words.append((rows, 1))  # the second stage holds a result until its next word arrives
    cycles = max(
        row * win + column * kx + SECOND_STAGE_CYCLES * ((rows - row) * wout - column)
        for row, column in words
    )
    reads, writes = groups * layer.hin * win, groups * layer.hout * wout
    return PoolEstimate(layer, cycles + CALL_OVERHEAD + host_cycles, reads, writes)

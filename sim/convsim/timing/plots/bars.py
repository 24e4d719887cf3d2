"""Where each layer's cycles go."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from convsim.cores.conv.layer import NamedLayer
from convsim.support.plotting import new_axes, plot_label
from convsim.timing.model import BREAKDOWN_LABELS
from convsim.timing.plots._style import (
    AMBER,
    BLUE,
    GREY,
    RED,
    SKY,
    add_grid,
    cycles_unit,
    set_titles,
)
from convsim.timing.system import System
from convsim.timing.units import number_text, time_text

MOST_BARS = 100
# Stalls come last, so that they are the part of a bar beyond the trip-count estimate.
_STACK = (
    ("useful_work", BLUE),
    ("padding_taps", SKY),
    ("loop_overhead", GREY),
    ("read_stalls", RED),
    ("output_read_write", AMBER),
)


class BarPart(NamedTuple):
    """One colour of a stack."""

    label: str
    colour: str
    cycles: Sequence[int]  # in each bar


def plot_latency(
    layers: Sequence[NamedLayer],
    system: System | None = None,
    ax: Axes | None = None,
    *,
    name: str = "",
) -> Axes:
    """A stacked bar for each layer, or for the slowest of a long list."""
    system = system or System()
    estimates = [system.estimate(layer) for _, layer in layers]
    parts = [
        BarPart(BREAKDOWN_LABELS[cause], colour, [getattr(e.breakdown, cause) for e in estimates])
        for cause, colour in _STACK
    ]
    marks = BarPart("trip-count estimate", "black", [e.trip_count_estimate for e in estimates])
    times = [time_text(system.seconds(each.cycles)) for each in estimates]
    ax = draw_bars(ax, [name for name, _ in layers], parts, times, marks=marks)
    headline = speed_text(system.seconds(sum(each.cycles for each in estimates)))
    set_titles(ax, name, headline, system.describe(layer for _, layer in layers))
    return ax


def speed_text(seconds: float) -> str:
    return f"{time_text(seconds)}, {number_text(1 / seconds)} frames per second"


def draw_bars(
    ax: Axes | None,
    names: Sequence[str],
    parts: Sequence[BarPart],
    notes: Sequence[str],
    *,
    marks: BarPart | None = None,
    noun: str = "layer",
    bar_inches: float = 0.22,
) -> Axes:
    """Each note follows its bar. Only the longest of very many bars are drawn."""
    cycles = np.array([part.cycles for part in parts], float)
    shown = np.sort(np.argsort(-cycles.sum(axis=0), kind="stable")[:MOST_BARS])
    labels = [plot_label(names[index]) for index in shown]
    ax = ax or new_axes(8.5 + 0.08 * max(map(len, labels)), 2.2 + bar_inches * len(shown))

    divisor, label = cycles_unit(cycles.sum(axis=0).max())
    lengths = cycles[:, shown] / divisor
    ends, rows = lengths.cumsum(axis=0), np.arange(len(shown))
    stacks = [
        ax.barh(rows, length, 0.75, left=end - length, color=part.colour, label=part.label)
        for length, end, part in zip(lengths, ends, parts, strict=True)
    ]
    handles: list[Any] = [*stacks]
    if marks:
        handles += ax.plot(
            np.array(marks.cycles, float)[shown] / divisor,
            rows,
            "D",
            markersize=5,
            color=marks.colour,
            markeredgecolor="white",
            markeredgewidth=0.7,
            clip_on=False,
            label=marks.label,
        )
    ax.bar_label(stacks[-1], [notes[index] for index in shown], padding=6, fontsize="small")

    ax.set_yticks(rows, labels)
    # Room for each note after its bar, as a share of the axes.
    widths = np.array([max(map(len, notes[index].split("\n"))) for index in shown]) * 0.009 + 0.04
    right = (ends[-1] / (1 - np.minimum(widths, 0.6))).max()
    ax.set(xlabel=label, xlim=(0, right), ylim=(len(shown) - 0.4, -0.6))
    is_all = len(shown) == len(names)
    ax.set_ylabel(noun.title() if is_all else f"{len(shown)} slowest of {len(names):,} {noun}s")
    add_grid(ax)
    ax.yaxis.grid(False)
    # A fixed distance below the axes, whatever their height.
    below = ax.transAxes + ScaledTranslation(0, -0.47, ax.figure.dpi_scale_trans)
    ax.legend(
        handles=handles,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=3,
        frameon=False,
    )
    return ax

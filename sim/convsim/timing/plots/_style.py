"""What the plots share."""

import textwrap

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullFormatter

from convsim.support.plotting import plot_label

# Okabe and Ito's, which stay apart for colour-blind readers.
BLUE, SKY, RED, AMBER, GREY = "#0072B2", "#56B4E9", "#D55E00", "#E69F00", "#999999"
_COUNT_UNITS = ((1e12, "trillions"), (1e9, "billions"), (1e6, "millions"), (1e3, "thousands"))


def cycles_unit(largest: float) -> tuple[float, str]:
    """A divisor for cycles, and the axis label that states it."""
    units = ((size, f"Clock cycles ({name})") for size, name in _COUNT_UNITS if largest >= size)
    return next(units, (1, "Clock cycles"))


def set_titles(ax: Axes, name: str, headline: str, assumptions: str) -> None:
    """A headline, with what the figures assume beneath it."""
    title = f"{plot_label(name)}: {headline}" if name else headline[0].upper() + headline[1:]
    pad = 21 + 11 * assumptions.count("\n")
    ax.set_title(textwrap.fill(title, 62), loc="left", fontweight="bold", pad=pad)
    ax.annotate(
        assumptions,
        (0, 1),
        xycoords="axes fraction",
        xytext=(0, 5),
        textcoords="offset points",
        va="bottom",
        fontsize="small",
        color="0.3",
    )


def plain_log_ticks(axis: Axis) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5), numticks=20))
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_formatter(NullFormatter())


def add_grid(ax: Axes) -> None:
    ax.grid(color="0.9")
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)

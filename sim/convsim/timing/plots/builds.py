"""Builds that were timed in their RTL: where the cycles go, by layer or by build."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from convsim.cores.conv.family import Resources
from convsim.support.errors import InputError
from convsim.timing.build_sweeps import BUILD, BuildSweep
from convsim.timing.builds import FROM_RTL, SPENT_LABELS, Spent, Timed
from convsim.timing.plots._style import AMBER, BLUE, GREY, RED, set_titles
from convsim.timing.plots.bars import BarPart, draw_bars, speed_text
from convsim.timing.system import System
from convsim.timing.units import resources_text, time_text


def _parts(spent: Sequence[Spent]) -> list[BarPart]:
    columns = zip(*spent, strict=True)
    parts = map(BarPart, SPENT_LABELS.values(), (BLUE, RED, AMBER, GREY), columns)
    return [part for part in parts if any(part.cycles)]


def plot_timed(
    timings: Sequence[tuple[str, Timed]],
    system: System | None = None,
    ax: Axes | None = None,
    *,
    name: str = "",
) -> Axes:
    """A stacked bar for each named layer, or for the slowest of a long list."""
    system = system or System()
    names, timed = zip(*timings, strict=True)
    times = [time_text(system.seconds(each.cycles)) for each in timed]
    ax = draw_bars(ax, names, _parts([each.spent for each in timed]), times)
    headline = speed_text(system.seconds(sum(each.cycles for each in timed)))
    set_titles(ax, name, headline, f"{system.describe_board()}\n{FROM_RTL}")
    return ax


def plot_builds(
    sweep: BuildSweep,
    ax: Axes | None = None,
    *,
    name: str = "",
    resources: Mapping[str, Resources] = {},
) -> Axes:
    """A stacked bar for each build, with its gain over the first and the resources given."""
    if list(sweep.axes) != [BUILD]:
        raise InputError("bars compare builds at one setting; draw a varied parameter as lines")
    points = list(sweep.points.values())
    names = [build for (build,) in sweep.points]
    notes = [
        time_text(point.seconds)
        + (f", {points[0].cycles / point.cycles:.1f}x as fast" if point is not points[0] else "")
        + (f"\n{resources_text(resources[build])}" if build in resources else "")
        for build, point in zip(names, points, strict=True)
    ]
    parts = _parts([point.spent for point in points])
    ax = draw_bars(ax, names, parts, notes, noun="build", bar_inches=0.6)
    set_titles(ax, name, "builds side by side", sweep.describe())
    return ax

"""The designs that a search tried: their speed against what they take of the part."""

from matplotlib.axes import Axes

from convsim.cores.conv.family import RESOURCE_LABELS, Resources
from convsim.support.errors import check_choice
from convsim.support.plotting import new_axes
from convsim.timing.family.explore import Exploration, usable
from convsim.timing.parameters import MEASURED_BUILD
from convsim.timing.plots._style import AMBER, BLUE, RED, add_grid, plain_log_ticks, set_titles
from convsim.timing.units import number_text

_STOCK_RESOURCES = Resources(41, 4, 6675)  # from the HLS report of the measured build


def plot_trade_offs(
    found: Exploration, ax: Axes | None = None, *, resource: str | None = None, name: str = ""
) -> Axes:
    """Against "dsps", "block_rams" or "luts". With no axes and no resource, against each."""
    if resource is not None:
        check_choice("resource", resource, RESOURCE_LABELS)
    resources = [resource or "dsps"] if ax or resource else list(RESOURCE_LABELS)
    if ax is None:
        figure = new_axes(4 + 3 * len(resources), 5).figure
        figure.clear()
        panels = list(figure.subplots(1, len(resources), sharey=True, squeeze=False)[0])
    else:
        panels = [ax]
    for panel, each in zip(panels, resources, strict=True):
        _draw(panel, found, each)
    first: Axes = panels[0]
    first.set_ylabel("Frames per second")
    panels[-1].legend(loc="center right", bbox_to_anchor=(0.97, 0.35), fontsize="small")
    rate = number_text(found.frames_per_second(found.chosen.cycles))
    assumed = f"{found.system.describe_board()}\nEstimates: no vendor tool has built these designs"
    set_titles(first, name, f"{rate} frames per second", assumed)
    first.texts[-1].set_in_layout(len(panels) == 1)  # it may run on above the next panel
    return first


def _draw(ax: Axes, found: Exploration, resource: str) -> None:
    for candidates, style, colour, size, label in (
        (found.candidates, ".", "0.75", 4, "designs tried"),
        (found.trade_offs(resource), ".-", BLUE, 6, "best trade-offs"),
        ([found.chosen], "*", RED, 15, f"chosen: {found.speedup:,.1f}x the stock core"),
    ):
        amounts = [getattr(each.resources, resource) for each in candidates]
        rates = [found.frames_per_second(each.cycles) for each in candidates]
        ax.plot(amounts, rates, style, color=colour, ms=size, label=label, drawstyle="steps-post")
    stock, label = found.frames_per_second(found.stock_cycles), f"stock core, K {found.stock_lanes}"
    if found.stock_lanes == MEASURED_BUILD.lanes:
        ax.plot(getattr(_STOCK_RESOURCES, resource), stock, "s", color=AMBER, ms=8, label=label)
    else:  # no report gives its resources
        ax.axhline(stock, color=AMBER, label=label)
    board = found.board
    most, has = getattr(usable(board), resource), getattr(board.resources, resource)
    ax.axvspan(most, has, color="0.93", zorder=0, label="left to spare")
    ax.set(yscale="log", xlim=(0, has), xlabel=f"{RESOURCE_LABELS[resource]} (of {has:,})")
    ax.xaxis.set_major_formatter("{x:,g}")
    plain_log_ticks(ax.yaxis)
    add_grid(ax)

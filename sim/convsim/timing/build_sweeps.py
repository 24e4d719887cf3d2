"""Latency against layer shape and memory for builds that are timed in their RTL, side by side."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from convsim.cores.conv.layer import Layer
from convsim.support.errors import InputError
from convsim.timing.builds import FROM_RTL, CallTimer, Spent, Timed, as_call, time_each, total_spent
from convsim.timing.parameters import ByLanes
from convsim.timing.sweeps import BUILD_PARAMETERS, check_parameters, vary_layer, vary_system
from convsim.timing.system import System

BUILD = "build"  # the last axis of every such sweep
MOST_TIMED_LAYERS = 10_000


class TimedPoint(NamedTuple):
    """Totals over the layers."""

    spent: Spent
    system: System
    method: str

    @property
    def cycles(self) -> int:
        return sum(self.spent)

    @property
    def seconds(self) -> float:
        return self.system.seconds(self.cycles)


class BuildSweep(NamedTuple):
    layers: Sequence[Layer]
    system: System
    axes: dict[str, tuple[Any, ...]]
    points: dict[tuple[Any, ...], TimedPoint]  # by the value on each axis; those that can run
    refusals: int
    first_refusal: str

    def describe(self) -> str:
        return f"{self.system.describe_board(self.axes)}\n{FROM_RTL}"

    def of_build(self, name: str) -> "BuildSweep":
        """One build's points, without the axis of builds."""
        return self._replace(
            axes={axis: values for axis, values in self.axes.items() if axis != BUILD},
            points={key[:-1]: point for key, point in self.points.items() if key[-1] == name},
        )


def check_not_of_build(names: Sequence[str]) -> None:
    if fixed := [name for name in names if name in BUILD_PARAMETERS]:
        raise InputError(f"{fixed[0]} is fixed in a build's RTL; to compare values, build each one")


def sweep_builds(
    layers: Layer | Sequence[Layer],
    builds: Mapping[str, CallTimer],
    system: System | None = None,
    *,
    whole: bool = False,
    by_lanes: ByLanes | None = None,
    **axes: Sequence[Any],
) -> BuildSweep:
    """The layers' total for each named build, at each point of a grid, which may have no axes."""
    layers = [layers] if isinstance(layers, Layer) else layers
    system = system or System()
    check_parameters(axes)
    check_not_of_build(list(axes))
    values = {name: tuple(dict.fromkeys(axis)) for name, axis in axes.items()}
    count = math.prod(map(len, values.values())) * len(layers)
    if not (count and builds):
        raise InputError("a sweep needs a layer, a build, and a value for each parameter")
    if count > MOST_TIMED_LAYERS:
        raise InputError(
            f"the sweep times {count:,} layers in each build, but the limit is "
            f"{MOST_TIMED_LAYERS:,}"
        )

    points, refusals = {}, []
    for name, stopwatch in builds.items():
        jobs = {}
        calls = by_lanes(stopwatch.lanes) if by_lanes and stopwatch.lanes else layers
        for key in itertools.product(*values.values()):
            settings = dict(zip(values, key, strict=True))
            try:
                shapes = [vary_layer(layer, settings) for layer in calls]
                for shape in shapes:
                    as_call(stopwatch, shape)
                jobs[key] = [(shape, vary_system(system, settings)) for shape in shapes]
            except InputError as error:
                refusals.append(f"{name}: {error}")
        timed = iter(time_each([*itertools.chain(*jobs.values())], stopwatch, whole=whole))
        for key, pairs in jobs.items():
            timings = list(itertools.islice(timed, len(pairs)))
            points[*key, name] = TimedPoint(total_spent(timings), pairs[0][1], _method(timings))
    if not points:
        raise InputError(f"no point of this sweep can run: {refusals[0]}")
    values[BUILD] = tuple(builds)
    in_order = {key: points[key] for key in itertools.product(*values.values()) if key in points}
    return BuildSweep(layers, system, values, in_order, len(refusals), next(iter(refusals), ""))


def _method(timings: Sequence[Timed]) -> str:
    if len(timings) == 1:
        return timings[0].method
    kinds = Counter(
        each.method if each.check_error is None else "from confirmed slices" for each in timings
    )
    return "; ".join(f"{count} {kind}" for kind, count in kinds.items())

"""Legal layers for a core with rules that no cut meets, such as channels in multiples of 16."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from convsim.cores.conv.geometry import PRECISION_FIELDS, group_count, padding
from convsim.cores.conv.layer import Layer

Described = TypeVar("Described", bound=Layer)
Fields = Mapping[str, Any]
_MULTIPLES = (1, 2, 4, 8, 16, 32, 64)
_WINDOW = ("kx", "ky", "sx", "sy", "mode")


def rounded_up(
    build: Callable[[Fields], Described | None], wanted: Fields, most_effort: int
) -> Described | None:
    """From any legal layer towards the wanted stock fields, one group of them at a time.

    `build` gives None for illegal fields. The result is over `most_effort` only if the first is.
    """
    found = ((fields, layer) for fields in _round_layers(wanted) if (layer := build(fields)))
    if not (first := next(found, None)):
        return None
    fields, layer = first
    most_effort = max(most_effort, layer.effort())
    for moves in (_precisions, _channels, _geometries):
        for move in moves(wanted, fields):
            if (moved := build({**fields, **move})) and moved.effort() <= most_effort:
                fields, layer = {**fields, **move}, moved
                break
    return layer


def _round_layers(wanted: Fields) -> Iterator[Fields]:
    precisions = [{}, dict.fromkeys(PRECISION_FIELDS, 8)]
    for side, channels, kernel, mode, precision in itertools.product(
        _MULTIPLES[:-1], _MULTIPLES, (3, 1), ("same", "valid"), precisions
    ):
        size = side + (kernel - 1) * (mode == "valid")
        sizes = {"chin": channels, "chout": channels, "hin": size, "win": size}
        window = dict(zip(_WINDOW, (kernel, kernel, 1, 1, mode), strict=True))
        yield {**wanted, **sizes, **window, **precision}


def _precisions(wanted: Fields, now: Fields) -> Iterator[Fields]:
    features, weights, out = (wanted[field] for field in PRECISION_FIELDS)
    shift = features + weights - out
    for values in ((features, weights, out), (out, shift, out), (shift, shift, shift)):
        yield dict(zip(PRECISION_FIELDS, values, strict=True))


def _channels(wanted: Fields, now: Fields) -> Iterator[Fields]:
    ins, outs = (sorted({_up(wanted[f], m) for m in _MULTIPLES}) for f in ("chin", "chout"))
    pairs = [*itertools.product(ins, outs), *((count, count) for count in ins + outs)]
    return ({"chin": chin, "chout": chout} for chin, chout in pairs)


def _geometries(wanted: Fields, now: Fields) -> Iterator[Fields]:
    """The wanted window, a square one, then the present one; each on smaller and smaller inputs."""
    asked, present = ({field: fields[field] for field in _WINDOW} for fields in (wanted, now))
    square = asked | {"ky": asked["kx"], "sy": asked["sx"]}
    for window, cut, multiple in itertools.product(
        (asked, square, present), (1, 2, 4, 16, 256), _MULTIPLES
    ):
        for of_outputs in (False, True):
            hin, win = (
                _side(-(-wanted[side] // cut), window, axis, multiple, of_outputs)
                for side, axis in (("hin", "y"), ("win", "x"))
            )
            yield window | {"hin": hin, "win": win}
            yield window | dict.fromkeys(("hin", "win"), max(hin, win))


def _side(size: int, window: Fields, axis: str, multiple: int, of_outputs: bool) -> int:
    """A size near this one that is a multiple, or gives a multiple of outputs."""
    kernel, stride = window[f"k{axis}"], window[f"s{axis}"]
    least: int = kernel - 2 * padding(kernel, window["mode"])
    outputs = _up(max(size - least, 0) // stride + 1, multiple)
    return least + (outputs - 1) * int(stride) if of_outputs else _up(size, multiple)


def _up(value: int, multiple: int) -> int:
    return group_count(value, multiple) * multiple

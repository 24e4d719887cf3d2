"""The NAME=VALUES arguments of `convsim sweep`."""

import contextlib
import itertools
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from convsim.support.errors import InputError
from convsim.timing.sweeps import MOST_POINTS, check_parameters

SettingValue = int | float | str
_Varied = TypeVar("_Varied")
_WHOLE = r"\s*([0-9]{1,15})\s*"
_RANGE = re.compile(rf"{_WHOLE}(?::|\.\.){_WHOLE}(?::{_WHOLE})?")


def parse_settings(
    varied: Sequence[str], fixed: Sequence[str]
) -> tuple[dict[str, list[SettingValue]], dict[str, SettingValue]]:
    """The values of each --vary, and the one value of each --set."""
    parsed = [_parse(text) for text in (*varied, *fixed)]
    check_parameters(name for name, _ in parsed)
    for name, values in parsed[len(varied) :]:
        if len(values) > 1:
            raise InputError(f"--set gives {name} {len(values)} values; use --vary for several")
    return dict(parsed[: len(varied)]), {name: values[0] for name, values in parsed[len(varied) :]}


def hold(
    vary: Callable[[_Varied, dict[str, SettingValue]], _Varied],
    subject: _Varied,
    fixed: dict[str, SettingValue],
    axes: dict[str, list[SettingValue]],
) -> _Varied:
    """`subject` with the --set values. If they need a varied one, it takes an end of its range."""
    try:
        return vary(subject, fixed)
    except InputError:
        for corner in itertools.product(*(sorted({min(v), max(v)}) for v in axes.values())):
            with contextlib.suppress(InputError):
                return vary(subject, fixed | dict(zip(axes, corner, strict=True)))
        raise


def _parse(text: str) -> tuple[str, list[SettingValue]]:
    name, _, listed = text.lower().partition("=")
    name = name.strip().replace("-", "_")
    if not listed:
        raise InputError(f"{text!r} gives no values; write chin=1:64, chin=8:64:8 or lanes=4,8,16")
    values: list[SettingValue] = []
    for item in listed.split(","):
        more = _values(name, item.strip())
        if len(values) + len(more) > MOST_POINTS:
            raise InputError(f"{name} has too many values: the limit is {MOST_POINTS:,} points")
        values += more
    return name, values


def _values(name: str, item: str) -> Sequence[SettingValue]:
    if name == "mode":
        return [item]
    if name == "overlap" and item in ("false", "true"):
        return [int(item == "true")]
    if re.fullmatch(_WHOLE, item):
        return [int(item)]
    if name == "clock" and re.fullmatch(r"[0-9]*\.[0-9]+", item):
        return [float(item)]
    if match := _RANGE.fullmatch(item):
        first, last, step = map(int, match.groups("1"))
        if step and first <= last:
            return range(first, last + 1, step)
    raise InputError(
        f"{name} is {item!r}, but it must be a whole number or a rising FIRST:LAST[:STEP]"
    )

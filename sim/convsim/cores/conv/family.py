"""The family of faster cores: the parameters of a member, and the resources that it takes."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from convsim.cores.conv.geometry import DEFAULT_LANES, LANE_COUNTS, VALUE_BYTES, check_lanes
from convsim.support.errors import InputError, check_choice, check_range

MOST_CHANNELS = 256
PAGE_BYTES = 4096  # no AXI burst may cross one
# Each parameter that is a power of two, with its lowest and highest value.
POWERS_OF_TWO = {
    "weight_words": (4, 32768),
    "line_words": (4, 32768),
    "sum_words": (4, 32768),
    "burst": (1, 256),
    "reads_in_flight": (1, 64),
}


@dataclass(frozen=True, kw_only=True)
class Member:
    """One core of the family. Parameters that cannot be built raise InputError."""

    lanes: int = DEFAULT_LANES
    channels: int = 16  # output channels at once
    weight_words: int = 256  # of each channel's weight buffer
    line_words: int = 2048  # of the buffer for the input
    sum_words: int = 512  # output pixels in a tile
    burst: int = 16  # most words in a burst
    reads_in_flight: int = 8  # bursts asked for together
    overlap: bool = True  # load while computing; doubles the weight and line buffers

    def __post_init__(self) -> None:
        values = self.__dict__
        values["lanes"] = check_lanes(self.lanes)
        values["channels"] = check_range("channels", self.channels, 1, MOST_CHANNELS)
        if self.channels % self.lanes and self.lanes % self.channels:
            raise InputError(
                f"channels is {self.channels}, but it must divide K = {self.lanes} "
                "or be a multiple of it"
            )
        for name, (lowest, highest) in POWERS_OF_TWO.items():
            values[name] = value = check_range(name, values[name], lowest, highest)
            if value.bit_count() != 1:
                raise InputError(f"{name} is {value}, but it must be a power of two")
        if self.burst > (longest := longest_burst(self.lanes)):
            raise InputError(
                f"burst is {self.burst}, but at K = {self.lanes} it is at most {longest}, "
                "as an AXI burst holds 4 kB"
            )
        check_choice("overlap", self.overlap, (False, True))
        values["overlap"] = bool(self.overlap)

    def changed(self, **parameters: Any) -> "Member":
        return replace(self, **parameters)

    def at(self, lanes: int) -> "Member":
        return self if lanes == self.lanes else replace(self, lanes=lanes)

    def parameters(self) -> dict[str, int]:
        """By their names in the Verilog and the C++."""
        return {
            "K" if name == "lanes" else name.upper(): int(value)
            for name, value in vars(self).items()
        }


def describe_member(parameters: dict[str, Any]) -> str:
    """By the names that options and core files use. A value may be a text such as "varied"."""
    shown = parameters | {"overlap": str(parameters["overlap"]).lower()}
    return (
        "K {lanes}, channels {channels}, burst {burst}, reads_in_flight {reads_in_flight}, "
        "overlap {overlap},\nweight_words {weight_words}, line_words {line_words}, "
        "sum_words {sum_words}"
    ).format_map(shown)


def channel_counts(lanes: int) -> list[int]:
    """Those whose outputs fill whole words, or an even share of one."""
    return [*(n for n in LANE_COUNTS if n < lanes), *range(lanes, MOST_CHANNELS + 1, lanes)]


def longest_burst(lanes: int) -> int:
    return min(POWERS_OF_TWO["burst"][1], PAGE_BYTES // (lanes * VALUE_BYTES))


RESOURCE_LABELS = {"dsps": "DSPs", "block_rams": "block RAMs", "luts": "LUTs"}


class Resources(NamedTuple):
    dsps: int
    block_rams: float  # of 36 kbit; one of 18 kbit is a half
    luts: int

    def fits(self, budget: "Resources") -> bool:
        return all(used <= most for used, most in zip(self, budget, strict=True))

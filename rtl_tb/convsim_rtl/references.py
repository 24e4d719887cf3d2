"""convsim's own Verilog cores."""

from convsim.core.arithmetic import ROUNDINGS, STOCK, Arithmetic
from convsim.cores.conv.geometry import DEFAULT_LANES, check_lanes
from convsim.cores.conv.layer import Layer
from convsim.cores.pool.stream import Pool
from convsim.support.errors import InputError
from convsim.vectors.case import Case
from convsim_rtl.design import REFERENCE_FOLDER, RtlDesign, find_design


def reference_design(
    lanes: int = DEFAULT_LANES, arithmetic: Arithmetic = STOCK, **parameters: int
) -> RtlDesign:
    """convsim's own convolution core. Keywords set its timing parameters."""
    if arithmetic != STOCK:
        parameters |= {
            "SUM_BITS": arithmetic.accumulator_bits,
            "ROUNDING": ROUNDINGS.index(arithmetic.rounding),
            "ZERO_UNUSED_LANES": int(arithmetic.unused_lanes == "zero"),
        }
    return find_design(REFERENCE_FOLDER, Layer, K=check_lanes(lanes), **parameters)


def reference_designs(cases: list[Case]) -> list[tuple[RtlDesign, list[Case]]]:
    """The cases, grouped by the build of a reference core that they need."""
    groups: dict[tuple[type, int, Arithmetic], list[Case]] = {}
    for case in cases:
        if type(case.layer) not in (Layer, Pool):
            raise InputError(
                f"case {case.name} is for a core that has no reference RTL; name its RTL with --rtl"
            )
        groups.setdefault((type(case.layer), case.layer.lanes, case.arithmetic), []).append(case)
    return [
        (reference_design(lanes, arithmetic) if kind is Layer else reference_pool(lanes), members)
        for (kind, lanes, arithmetic), members in groups.items()
    ]


def reference_pool(lanes: int = DEFAULT_LANES) -> RtlDesign:
    return find_design(REFERENCE_FOLDER.with_name("reference_pool"), Pool, K=check_lanes(lanes))

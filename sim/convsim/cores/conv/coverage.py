"""What a set of cases exercises, computed from their data."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from convsim.cores.conv.diagnosis.patterns import padded_edges
from convsim.cores.conv.fixed import VALUE_MAX, VALUE_MIN
from convsim.cores.conv.geometry import SIZE_FIELDS
from convsim.cores.conv.layer import Layer
from convsim.cores.conv.layout import last_group_lanes, unused_out_lanes
from convsim.cores.conv.registers import MAX_PRECISION, REGISTER_OF
from convsim.vectors.case import Case


class Covered(NamedTuple):
    point: str
    cases: int
    outputs: int


def coverage(cases: Iterable[Case]) -> list[Covered]:
    """For each point of interest, how many cases and outputs reach it.

    The points are the stock core's, so the cases of any other are passed over.
    """
    case_counts, output_counts = Counter[str](), Counter[str]()
    for case in cases:
        if type(layer := case.layer) is not Layer:
            continue
        for point, outputs in (_in_numbers(case, layer) | _in_geometry(case, layer)).items():
            case_counts[point] += outputs > 0
            output_counts[point] += outputs
    return [Covered(point, case_counts[point], output_counts[point]) for point in case_counts]


def _in_numbers(case: Case, layer: Layer) -> dict[str, int]:
    arithmetic = case.arithmetic
    sums = layer.sums(*layer.tensors(case.inputs))
    wrapped = layer.wrap(sums, arithmetic)
    shifted = layer.rescale(layer.activate(wrapped), arithmetic)
    has_fraction = wrapped % (1 << layer.shift) != 0
    masks = {
        "accumulator wraps past its maximum": sums > wrapped,
        "accumulator wraps past its minimum": sums < wrapped,
        "ReLU clears a negative sum": (wrapped < 0) & layer.relu,
        "ReLU clears a sum that wrapped": (wrapped < 0) & (sums > 0) & layer.relu,
        "saturates high": shifted > VALUE_MAX,
        "saturates low": shifted < VALUE_MIN,
        "negative sum loses a fraction": (shifted < 0) & (shifted >= VALUE_MIN) & has_fraction,
    }
    return {point: int(np.count_nonzero(mask)) for point, mask in masks.items()}


def _in_geometry(case: Case, layer: Layer) -> dict[str, int]:
    unused = np.s_[..., last_group_lanes(layer.chin, layer.lanes) :]
    widest_shift = 2 * MAX_PRECISION
    whole_layer = {
        "shift 0": layer.shift == 0,
        f"shift {widest_shift}": layer.shift == widest_shift,
        "dirty unused input lanes": case.feature_in[-1][unused].any()
        and case.weights[..., -1, :][unused].any(),
        "dirty unused output lanes": case.out_before[unused_out_lanes(layer)].any(),
        "ReLU at shift 0": layer.relu and layer.shift == 0,
        "feature words of zeros": not case.feature_in.any(axis=-1).all(),
        "weight words of zeros": not case.weights.any(axis=-1).all(),
        "feature index past 18 bits": case.feature_in.size > layer.lanes << 18,
        "weight index past 18 bits": case.weights.size > layer.lanes << 18,
        "output index past 17 bits": case.expected.size > layer.lanes << 17,
        "several groups in and out": min(layer.in_groups, layer.out_groups) > 1,
        "even kernel": layer.kx % 2 == 0 or layer.ky % 2 == 0,
        "non-square kernel": layer.kx != layer.ky,
        "1x1 kernel": layer.kx == layer.ky == 1,
        "stride above kernel": (layer.sx > layer.kx and layer.wout > 1)
        or (layer.sy > layer.ky and layer.hout > 1),
    }
    for register in map(REGISTER_OF.__getitem__, SIZE_FIELDS):
        top_bit = getattr(layer, register.field) >> register.bits - 1
        whole_layer[f"top bit of {register.name}"] = top_bit
    counts = {point: layer.outputs * bool(reached) for point, reached in whole_layer.items()}
    for edge, padded in padded_edges(layer).items():
        counts[f"padding at the {edge}"] = layer.chout * int(np.count_nonzero(padded))
    return counts

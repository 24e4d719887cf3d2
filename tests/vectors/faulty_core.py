"""A plain convolution in which one quantity is kept in too few bits, or one shortcut is wrong."""

import numba
import numpy as np

from convsim import Result

# The most bits at which the suite must fail each quantity: alone, and with its long cases.
QUANTITIES = {
    "output row": (14, 14),
    "output column": (14, 14),
    "output channel": (15, 15),
    "output plane": (16, 17),
    "output index": (18, 18),
    "output row start": (18, 18),
    "output rows over all planes": (15, 17),
    "output columns over all planes": (9, 17),
    "input plane": (18, 18),
    "input row start": (18, 18),
    "input rows over all planes": (18, 18),
    "feature index": (19, 19),
    "filter size": (17, 17),
    "kernel row size": (16, 16),
    "kernel rows over all filters": (19, 19),
    "tap over all filters": (19, 19),
    "weight index": (19, 19),
}
SHORTCUTS = ("stops at a zero feature word", "stops at a zero weight word", "ReLU gives 1")
FAULTS = (*QUANTITIES, *SHORTCUTS)


@numba.njit
def _run(sizes, features, weights, out, fault, bits):
    hin, win, chout, kx, ky, sx, sy, pad_x, pad_y, hout, wout, groups, relu, shift = sizes
    lanes = features.shape[1]
    masks = np.full(20, -1)
    masks[fault] = (1 << bits) - 1
    for channel, row, column in np.ndindex(chout, hout, wout):
        total, c = 0, channel & masks[2]
        for i, j in np.ndindex(ky, kx):
            y, x = (row & masks[0]) * sy + i - pad_y, (column & masks[1]) * sx + j - pad_x
            for g in range(groups if 0 <= y < hin and 0 <= x < win else 0):
                at = g * (hin * win & masks[8]) + (y * win & masks[9]) + x
                at -= (g * hin + y & ~masks[10]) * win
                tap = ((c * ky + i & masks[14]) * kx + j) & masks[15]
                w = tap * groups + g - c * (ky * kx * groups & ~masks[12])
                w -= i * (kx * groups & ~masks[13])
                f, w = at & masks[11], w & masks[16]
                if (fault == 17 and not features[f].any()) or (
                    fault == 18 and not weights[w].any()
                ):
                    break
                for lane in range(lanes):
                    total += np.int64(features[f, lane]) * weights[w, lane]
        total = (total + (1 << 39)) % (1 << 40) - (1 << 39)
        if relu and total < 0:
            total = int(fault == 19)
        g = channel // lanes
        at = g * (hout * wout & masks[3]) + (row * wout & masks[5]) + column
        at -= (g * hout + row & ~masks[6]) * wout + (g * wout & ~masks[7]) * hout
        out[at & masks[4], channel % lanes] = min(max(total >> shift, -32768), 32767)


class FaultyCore:
    def __init__(self, fault, bits=62):
        self.fault, self.bits = FAULTS.index(fault), bits

    def run(self, cases):
        for case in cases:
            layer, output = case.layer, case.out_before.copy()
            names = "hin win chout kx ky sx sy pad_x pad_y hout wout in_groups relu shift"
            sizes = tuple(int(getattr(layer, name)) for name in names.split())
            words = (a.reshape(-1, layer.lanes) for a in (case.feature_in, case.weights, output))
            _run(sizes, *words, self.fault, self.bits)
            yield Result(case=case, output=output)

    def fails(self, cases):
        return not all(result.is_right for result in self.run(cases))

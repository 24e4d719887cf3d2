"""Gives the preprocessed text of Xilinx's headers short cuts for their two slowest operations.

They shift and mask the whole word for each `range(high, low)`, so a core's time grows as the square
of its lanes. And they allocate memory for each product of over 64 bits, such as that of an index.
"""

import re

# Under a name like those of Xilinx's headers, so that a stray access is put down to its caller.
_HELPERS = """\
# 1 "/ap_short_cuts.h"
typedef unsigned long long convsim_limb;
inline bool convsim_is_short(int width, int low, int high) {
    return width > 64 && 0 <= low && low <= high && high < width && high - low < 64;
}
inline convsim_limb convsim_get(const void *word, int low, int high) {
    const convsim_limb *limb = static_cast<const convsim_limb *>(word) + low / 64;
    convsim_limb bits = limb[0] >> low % 64;
    if (high / 64 != low / 64) bits |= limb[1] << (64 - low % 64);
    return bits & ~0ULL >> (63 - (high - low));
}
inline void convsim_set(void *word, int low, int high, convsim_limb bits) {
    convsim_limb *limb = static_cast<convsim_limb *>(word) + low / 64;
    const convsim_limb mask = ~0ULL >> (63 - (high - low));
    bits &= mask;
    limb[0] = (limb[0] & ~(mask << low % 64)) | bits << low % 64;
    if (high / 64 != low / 64)
        limb[1] = (limb[1] & ~(mask >> (64 - low % 64))) | bits >> (64 - low % 64);
}
template <class Limb> inline void convsim_multiply(Limb *product, const Limb *factor) {
    const unsigned __int128 low = (unsigned __int128)product[0] * factor[0];
    product[1] = Limb(low >> 64) + product[0] * factor[1] + product[1] * factor[0];
    product[0] = Limb(low);
}
""".replace("inline", "inline __attribute__((always_inline))")
_IF_SHORT = "if (convsim_is_short(_AP_W, l_index, h_index))"
# The opening of each function, and what goes first in its body.
_RANGES = {
    r"ap_int_base\(const ap_range_ref<_AP_W2, _AP_S2>& ref\) \{"
    r"(?=\s*Base::V = \(ref\.get\(\)\)\.V;)": (
        "if (convsim_is_short(_AP_W2, ref.l_index, ref.h_index)) { Base::V = "
        "ap_private<64, false>(convsim_get(&ref.d_bv, ref.l_index, ref.h_index)); return; }"
    ),
    r"ap_range_ref& operator=\(const ap_int_base<_AP_W2, _AP_S2>& val\) \{": (
        f"{_IF_SHORT} {{ convsim_set(&d_bv, l_index, h_index, val.V.to_uint64()); "
        "d_bv.V.clearUnusedBits(); return *this; }"
    ),
    r"_private_range_ref& operator=\(const ap_private<_AP_W2, _AP_S2>& val\) \{": (
        f"{_IF_SHORT} {{ convsim_set(&d_bv, l_index, h_index, val.to_uint64()); "
        "d_bv.clearUnusedBits(); return *this; }"
    ),
    r"(?:operator ap_private<_AP_W, false>|ap_private<_AP_W, false> get)\(\)(?: const)? \{"
    r"(?=\s*ap_private<_AP_W, false> val\(0\);\s*if \(h_index)": (
        f"{_IF_SHORT} return ap_private<_AP_W, false>(convsim_get(&d_bv, l_index, h_index));"
    ),
}
_PRODUCTS = {
    r"ap_private& operator\*=\(const ap_private<_AP_W1, _AP_S1>& RHS\) \{(?=\s*uint32_t lhsBits)": (
        "if (_AP_N == 2) { const ap_private factor = RHS; "
        "convsim_multiply(pVal, factor.get_pVal()); clearUnusedBits(); return *this; }"
    ),
}


def with_short_cuts(code: str) -> str:
    """Headers that read otherwise, as another version's may, are left as they are."""
    changed = _with_all(_with_all(code, _RANGES), _PRODUCTS)
    return code if changed is code else code[: code.index("\n") + 1] + _HELPERS + changed


def _with_all(code: str, short_cuts: dict[str, str]) -> str:
    changed = code
    for opening, first in short_cuts.items():
        changed, count = re.subn(opening, rf"\g<0> {first}", changed)
        if not count:
            return code
    return changed

"""The HLS C++ core, C simulation of it or of a user's own, and tests for boards."""

from convsim_hls.design import CppDesign, CppSource, reference_design
from convsim_hls.device import CsimDevice
from convsim_hls.project import find_design
from convsim_hls.reference import reference_cases
from convsim_hls.replay import project_cases

__all__ = [
    "CppDesign",
    "CppSource",
    "CsimDevice",
    "find_design",
    "project_cases",
    "reference_cases",
    "reference_design",
]

"""A layer's cycles on any build, from simulations of slices of it. Nothing here simulates."""

from convsim.timing.slicing.extend import Sliced, slice_layer, whole_layer
from convsim.timing.slicing.inquiries import Counts, Inquiry, SliceRun, carry_out
from convsim.timing.slicing.periods import Subject

__all__ = [
    "Counts",
    "Inquiry",
    "SliceRun",
    "Sliced",
    "Subject",
    "carry_out",
    "slice_layer",
    "whole_layer",
]

from .checks import run_checks
from .design import RtlDesign, find_design
from .device import RtlDevice
from .launch import run_tests
from .memories import AwkwardMemory, FixedMemory, RandomMemory
from .references import reference_design
from .result import RtlResult
from .stopwatch import Stopwatch

__all__ = [
    "AwkwardMemory",
    "FixedMemory",
    "RandomMemory",
    "RtlDesign",
    "RtlDevice",
    "RtlResult",
    "Stopwatch",
    "find_design",
    "reference_design",
    "run_checks",
    "run_tests",
]

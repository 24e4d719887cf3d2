from .case import Case, Device, Result
from .compare import Cause, Verdict
from .dumps.read import find_dumps, read_dump
from .generate import default_suite, generate_case, make_case
from .run import Check, RunVerdict, judge, judge_run
from .select import choose_cases
from .shrinking import shrink
from .store import read_case, read_cases, write_cases

__all__ = [
    "Case",
    "Cause",
    "Check",
    "Device",
    "Result",
    "RunVerdict",
    "Verdict",
    "choose_cases",
    "default_suite",
    "find_dumps",
    "generate_case",
    "judge",
    "judge_run",
    "make_case",
    "read_case",
    "read_cases",
    "read_dump",
    "shrink",
    "write_cases",
]

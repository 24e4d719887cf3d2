"""A run as a JUnit XML report, for CI."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from convsim.support.files import write_text
from convsim.support.text import printable
from convsim.vectors.compare import Verdict
from convsim.vectors.run import Check, RunVerdict


def write_junit(run: RunVerdict, title: str, path: Path, left_out: Sequence[str] = ()) -> None:
    tests = [("convsim", _as_check(verdict)) for verdict in run.verdicts]
    tests += [("convsim", Check(name, None, "left out of this run")) for name in left_out]
    tests += [("convsim.checks", check) for check in run.checks]
    root = Element("testsuites")
    suite = SubElement(
        root,
        "testsuite",
        name=printable(title),
        tests=str(len(tests)),
        failures=str(sum(test.passed is False for _, test in tests)),
        errors="0",
        skipped=str(sum(test.passed is None for _, test in tests)),
        time=f"{sum(test.seconds or 0 for _, test in tests):.3f}",
    )
    for group, test in tests:
        name, time = printable(test.name), f"{test.seconds or 0:.3f}"
        element = SubElement(suite, "testcase", classname=group, name=name, time=time)
        if test.cycles is not None:
            properties = SubElement(element, "properties")
            SubElement(properties, "property", name="cycles", value=str(test.cycles))
        if test.passed is None:
            SubElement(element, "skipped", message=printable(test.text))
        elif not test.passed:
            lines = [printable(line) for line in test.text.splitlines()] or ["failed"]
            SubElement(element, "failure", message=lines[0]).text = "\n".join(lines)
    indent(root)
    write_text(path, tostring(root, encoding="unicode", xml_declaration=True) + "\n")


def _as_check(verdict: Verdict) -> Check:
    result, text = verdict.result, "\n".join(verdict.lines())
    return Check(result.case.name, verdict.passed, text, result.seconds, result.cycles)

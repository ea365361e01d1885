"""The results of regression tests as text, as JSON data and as JUnit XML."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

from coach.regression.suite import Verdict, pass_counts

FORMAT_VERSION = 1
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def explain(verdict: Verdict) -> str:
    """The details of a result: why it failed, where its run folder is, and how to repeat it."""
    lines = []
    if verdict.cause:
        lines.append(verdict.cause)
    if verdict.run_folder:
        lines.append(f"Run folder: {verdict.run_folder}")
    if verdict.cause and verdict.command:
        lines.append(f"To repeat it: {verdict.command}")
    return "\n".join(lines)


def as_data(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    """The document that `--test --json` prints."""
    return {
        "format_version": FORMAT_VERSION,
        "passed": all(verdict.passed for verdict in verdicts),
        "tests": list(map(dataclasses.asdict, verdicts)),
        "pass_rates": {name: passed / ran for name, (passed, ran) in pass_counts(verdicts).items()},
    }


def as_junit(verdicts: Sequence[Verdict]) -> bytes:
    """A JUnit XML report with a test case for each preset and seed."""

    def add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
        texts = {name: _NOT_XML.sub("?", str(value)) for name, value in attributes.items()}
        return ElementTree.SubElement(parent, tag, texts)

    root = ElementTree.Element("testsuites")
    failures = sum(not verdict.passed for verdict in verdicts)
    seconds = round(sum(verdict.seconds for verdict in verdicts), 2)
    suite = add(
        root, "testsuite", name="coach", tests=len(verdicts), failures=failures, time=seconds
    )
    for verdict in verdicts:
        name = f"{verdict.preset}[seed {verdict.seed}]"
        case = add(suite, "testcase", classname="coach.presets", name=name, time=verdict.seconds)
        properties = add(case, "properties")
        for fact in ("threshold", "evaluation_return", "used", "budget", "unit", "metric", "score"):
            add(properties, "property", name=fact, value=getattr(verdict, fact))
        if verdict.cause:
            failure = add(case, "failure", message=verdict.cause.partition("\n")[0])
            failure.text = _NOT_XML.sub("?", explain(verdict))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return document + b"\n"

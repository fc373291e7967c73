"""A run as JUnit XML: one test case for each query, with the gate's verdict."""

from xml.etree import ElementTree

from ciagent.core.outcome import Status
from ciagent.report.ci_text import junit_document, xml_text
from ciagent.report.run import sentences
from ciagent.report.terminal import excerpt
from ciagent.run.mock import NO_AGENT_TESTED
from ciagent.run.result import CaseResult, RunResult

_ELEMENTS = {Status.FAIL: "failure", Status.ERROR: "error", Status.SKIP: "skipped"}


def junit_xml(result: RunResult) -> str:
    suite = ElementTree.Element("testsuite", name=xml_text(result.name))
    for case in result.cases:
        _add_case(suite, case, result)
    seconds = ((result.ended_at or result.started_at) - result.started_at).total_seconds()
    timestamp = result.started_at.isoformat(timespec="seconds")
    return junit_document(suite, timestamp=timestamp, time=f"{seconds:.3f}")


def _add_case(suite: ElementTree.Element, case: CaseResult, result: RunResult) -> None:
    turns = [graded.turn for attempt in case.attempts for graded in attempt.turns]
    element = ElementTree.SubElement(
        suite,
        "testcase",
        classname=xml_text(result.name),
        name=xml_text(case.case_id),
        time=f"{sum(turn.duration_ms or 0 for turn in turns) / 1000:.3f}",
    )
    if case.expectation == "XPASS":
        properties = ElementTree.SubElement(element, "properties")
        ElementTree.SubElement(properties, "property", name="expectation", value="XPASS")
    if tag := "skipped" if case.expectation == "XFAIL" else _ELEMENTS.get(case.verdict):
        why = sentences.why(case)
        problem = ElementTree.SubElement(element, tag, message=xml_text(excerpt(why[0], 300)))
        problem.text = xml_text("\n".join(why))
    elif result.mock:  # a dashboard would count it as a pass
        ElementTree.SubElement(element, "skipped", message=NO_AGENT_TESTED)
    lines = [
        f"run {attempt.run}: {attempt.status}: {(attempt.last and attempt.last.answer) or ''}"
        for attempt in case.attempts
    ]
    lines += sentences.why(case)[:1] if case.expectation else []
    lines += [f"warning: {reason}" for reason in sentences.reasons(case, Status.WARN)]
    lines += [f"flipped: {case.flip.source}: {case.flip.reason}"] if case.flip else []
    ElementTree.SubElement(element, "system-out").text = xml_text("\n".join(lines))

"""An audit for CI systems: JUnit XML, and GitHub's annotations and step summary."""

from xml.etree import ElementTree

from ciagent.audit.limits import readings
from ciagent.audit.result import Audit, JudgeAudit
from ciagent.core.outcome import Status
from ciagent.report.audit import sentences
from ciagent.report.ci_text import (
    annotation,
    junit_document,
    markdown_code,
    markdown_text,
    xml_text,
)

# A judge that has not earned trust must not count as a passed test, even if the job goes on.
_ELEMENTS = {Status.FAIL: "failure", Status.ERROR: "error", Status.WARN: "skipped"}
_LEVELS = {Status.FAIL: "error", Status.ERROR: "error", Status.WARN: "warning"}


def junit_xml(audit: Audit) -> str:
    """One test case for each judge and criterion."""
    suite = ElementTree.Element("testsuite", name="judge-audit")
    for judge in audit.audits:
        name = xml_text(judge.title or "judge")
        case = ElementTree.SubElement(suite, "testcase", classname="judge-audit", name=name)
        if tag := _ELEMENTS.get(audit.gate_of(judge)):
            message = xml_text(f"{judge.verdict}: {judge.reasons[0]}")
            ElementTree.SubElement(case, tag, message=message).text = xml_text(_why(judge))
        lines = [judge.verdict, *(str(r) + "." for r in readings(judge.measures) if r.measured)]
        ElementTree.SubElement(case, "system-out").text = xml_text("\n".join(lines + judge.notes))
    return junit_document(suite)


def annotations(audit: Audit) -> str:
    lines = []
    for judge in audit.audits:
        title = {"title": f"{judge.verdict}: {judge.title or 'judge audit'}"}
        lines.append(annotation(_LEVELS.get(audit.gate_of(judge), "notice"), title, _why(judge)))
        lines += [annotation("warning", {"title": judge.title}, text) for text in judge.warnings]
    return "".join(lines)


def step_summary(audit: Audit) -> str:
    report = audit.report
    blocks = [f"## {report.verdict} {markdown_text(sentences.subject(report))}"]
    blocks += map(markdown_text, (*report.reasons, *report.warnings))
    tables = sentences.overviews(report) if report.measures.verdicts_attempted else []
    for table in (*tables, *filter(None, [sentences.group_table(report)])):
        rows = [table.headers, ["---"] * len(table.headers)]
        rows += [
            [markdown_code(row.name), row.verdict, *(cell.text for cell in row.cells)]
            for row in table.rows
        ]
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    blocks.append(f"**Next:** {markdown_text(report.next_step)}")
    return "".join(f"{block}\n\n" for block in blocks)


def _why(judge: JudgeAudit) -> str:
    return "\n".join([*judge.reasons, f"Next: {judge.next_step}"])

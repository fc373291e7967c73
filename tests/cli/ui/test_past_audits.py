from pathlib import Path

from ciagent.cli.ui import past_audits
from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.web import Fields
from ciagent.store import Store

JSON = ("--format", "json")


def test_past_audits_are_listed_and_shown_again(ciagent):
    rows = "".join(f"q{n},a{n},{n % 2},{n % 3 > 0}\n" for n in range(30))
    Path("a.csv").write_text("question,answer,verdict,label\n" + rows)
    ciagent("import", "a.csv")
    first = ciagent("judge-audit", "--offline", "--sample", 20, *JSON).json
    second = ciagent("judge-audit", "--offline", *JSON).json
    newer, older = ciagent("report", "audits", *JSON).json
    assert ciagent("report", older["audit_id"], *JSON).json == first
    assert ciagent("report", *JSON).json == second
    assert "<html" in ciagent("report", "audit").out
    project = UiProject(Store(), "me", None, None)
    listed = past_audits.listing(project, Fields([])).context["audits"]
    assert [audit.audit_id for audit in listed] == [newer["audit_id"], older["audit_id"]]
    page = past_audits.show(project, Fields([("id", older["audit_id"])]))
    assert page.context["report"].answers_judged == 20

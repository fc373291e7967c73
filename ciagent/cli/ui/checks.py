"""The review page. An accepted check goes into the spec, and a rejected one into the store."""

from starlette.responses import RedirectResponse, Response

from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.web import Fields, go_to, key_of, one_of, pick
from ciagent.core.errors import CiagentError
from ciagent.mine import Candidate, Mining, Standing, mine_spec
from ciagent.mine.job import default_kb
from ciagent.mine.kb import read_kb
from ciagent.mine.mining import DECLINED, MinedQuery
from ciagent.report.html.mine import mining_page
from ciagent.report.html.page import Page
from ciagent.store.declined_checks import set_declined

_OPEN = (Standing.VALIDATED, Standing.UNVALIDATED)


def review(project: UiProject, fields: Fields) -> Page:
    page = mining_page(_mine(project))
    return Page("Checks", "review.html", {**page.context, "key_of": _key, "DECLINED": DECLINED})


def decide(project: UiProject, fields: Fields) -> Response:
    mining = _mine(project)
    decision = one_of(fields, "decision", ("accept", "reject", "restore", "accept-validated"))
    if decision == "accept-validated":
        mining.write(mining.new(Standing.VALIDATED))
        return go_to("/checks")
    choices = mining.new(Standing.REJECTED) if decision == "restore" else _waiting(mining)
    keys = [_key(*choice) for choice in choices]
    mined, candidate = pick(dict(zip(keys, choices, strict=True)), fields.get("id"), "check")
    if decision == "accept":
        mining.write([(mined, candidate)])
    else:
        place = (mining.spec_file.spec.agent, mined.query.query, candidate.check.value)
        set_declined(project.store, *place, declined=decision == "reject")
    # Scroll the page to the next check that is waiting.
    onward = keys[keys.index(fields["id"]) + (decision != "restore") :]
    return RedirectResponse(f"/checks#check-{onward[0]}" if onward else "/checks", 303)


def _waiting(mining: Mining) -> list[tuple[MinedQuery, Candidate]]:
    """Return the checks that wait for a decision, in the order of the page."""
    return [choice for status in _OPEN for choice in mining.new(status)]


def _key(mined: MinedQuery, candidate: Candidate) -> str:
    return key_of(mined.position, mined.query.query, candidate.check.value, candidate.check.about)


def _mine(project: UiProject) -> Mining:
    spec_file = project.require_spec()
    spec, path = spec_file.spec, project.kb_path
    if path is None:
        path = default_kb(spec_file)
        if path is None:
            hint = "Name its folder as `kb` in the spec, or start `ciagent ui` with --kb."
            raise CiagentError("no knowledge base was found", hint=hint)
        project.inside(path)
    project.inside(spec_file.resolve(spec.baseline_dir))
    return mine_spec(spec_file, read_kb(path), store=project.store)

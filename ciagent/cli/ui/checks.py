"""The review page. An accepted check goes into the spec, and a rejected one into the store."""

from starlette.responses import RedirectResponse, Response

from ciagent.audit.kb_changes import stale_checks
from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.web import Fields, address, go_to, key_of, one_of, pick
from ciagent.core.errors import CiagentError, RefusedError
from ciagent.core.spec.edit import remove_fact
from ciagent.core.spec.schema import FactCheck, Query
from ciagent.mine import Candidate, Mining, Standing, mine_spec
from ciagent.mine.kb import read_kb
from ciagent.mine.mining import DECLINED, Choice, MinedQuery
from ciagent.mine.propose import same_fact
from ciagent.report.html.mine import mining_page
from ciagent.report.html.page import Page
from ciagent.store.declined_checks import set_declined

_OPEN = (Standing.VALIDATED, Standing.UNVALIDATED)


def review(project: UiProject, fields: Fields) -> Page:
    mining = _mine(project)
    context = {
        "key_of": _key,
        "key_in_spec": _key_in_spec,
        "DECLINED": DECLINED,
        "validated": [_key(*choice) for choice in mining.new(Standing.VALIDATED)],
        "staleness": stale_checks(mining.spec_file, mining.kb),
        "decided": _candidates(mining).get(fields.get("decided", "")),
    }
    return Page("Checks", "review.html", {**mining_page(mining).context, **context})


def decide(project: UiProject, fields: Fields) -> Response:
    """A decision that has been made already changes nothing, so that it may be sent twice."""
    mining, key = _mine(project), fields.get("id", "")
    decisions = ("accept", "reject", "restore", "accept-validated", "remove")
    decision = one_of(fields, "decision", decisions)
    if decision == "accept-validated":
        _accept_validated(mining, fields.getlist("id"))
        return go_to("/checks")
    if decision == "remove":
        _remove(mining, key)
        is_listed = key in _candidates(mining)
        return RedirectResponse(f"/checks#check-{key}" if is_listed else "/checks", 303)
    mined, candidate = pick(_candidates(mining), key, "check")
    waiting = [_key(*choice) for status in _OPEN for choice in mining.new(status)]
    if decision == "accept" and key in waiting:
        mining.write([(mined, candidate)])
    elif decision == "accept" and not candidate.in_spec:
        raise RefusedError(f"this check was not added: {candidate.reason}")
    elif decision == "reject" and candidate.in_spec:
        raise RefusedError("this check is in the spec by now", hint="Load the page, and remove it.")
    elif decision != "accept":
        place = (mining.spec_file.spec.agent, mined.query.query, candidate.check.value)
        set_declined(project.store, *place, declined=decision == "reject")
    if decision == "restore":
        return RedirectResponse(f"/checks#check-{key}", 303)
    # Scroll the page to the next check that is waiting.
    onward = waiting[waiting.index(key) + 1 :] if key in waiting else waiting
    anchor = f"#check-{onward[0]}" if onward else ""
    return RedirectResponse(address("/checks", decided=key) + anchor, 303)


def _accept_validated(mining: Mining, shown: list[str]) -> None:
    """Add the checks that the page showed as validated, and no others."""
    validated = {_key(*choice): choice for choice in mining.new(Standing.VALIDATED)}
    added = {key for key, (_, candidate) in _candidates(mining).items() if candidate.in_spec}
    if not set(shown) <= validated.keys() | added:
        raise RefusedError(
            "the spec or the knowledge base has changed since this page was loaded",
            hint="Nothing was written. Load the page again.",
        )
    mining.write(choice for key, choice in validated.items() if key in shown or not shown)


def _remove(mining: Mining, key: str) -> None:
    """`key` is that of a check in the spec, or of the candidate that it was made from."""
    mined, candidate = _candidates(mining).get(key, (None, None))
    for position, query in enumerate(mining.spec_file.spec.queries):
        for check in query.correctness.facts if query.correctness else ():
            is_own = mined is not None and mined.position == position
            is_candidates = is_own and candidate and same_fact(candidate.check, check)
            if is_candidates or key == _key_in_spec(query, check):
                remove_fact(mining.spec_file, position, check)
                return


def _candidates(mining: Mining) -> dict[str, Choice]:
    return {_key(mined, c): (mined, c) for mined in mining.queries for c in mined.candidates}


def _key(mined: MinedQuery, candidate: Candidate) -> str:
    return key_of(mined.position, mined.query.query, candidate.check.value, candidate.check.about)


def _key_in_spec(query: Query, check: FactCheck) -> str:
    return key_of(query.id, query.query, check.value, check.source)


def _mine(project: UiProject) -> Mining:
    spec_file = project.require_spec()
    if (path := project.find_kb()) is None:
        hint = "Name its folder as `kb` in the spec, or start `ciagent ui` with --kb."
        raise CiagentError("no knowledge base was found", hint=hint)
    project.inside(spec_file.resolve(spec_file.spec.baseline_dir))
    return mine_spec(spec_file, read_kb(path), store=project.store)

"""A rehearsal's page. It adds the changes and the failed providers to the page of a run."""

from dataclasses import replace

from ciagent.core.outcome import PASSING, Status
from ciagent.report import rehearse as wording
from ciagent.report.html.page import Page
from ciagent.report.html.run import run_context
from ciagent.report.run.sentences import pass_rate
from ciagent.report.terminal import count
from ciagent.run.figures import figures_of
from ciagent.run.history import Background
from ciagent.workflows.rehearse.result import Rehearsal
from ciagent.workflows.rehearse.summary import live_files_problem


def rehearsal_page(rehearsal: Rehearsal, background: Background) -> Page:
    report, run = rehearsal.report, rehearsal.run
    summary = report.summary
    asked = {q.id: (scenario, q) for scenario in report.scenarios for q in scenario.questions}
    # As in the summary, failovers and controls count in no score.
    figures = figures_of(replace(run, cases=[case for case in run.cases if case.case_id in asked]))
    others = {"failed": summary.failed, "not measured": summary.errors}
    tally = [f"{summary.passed:,} passed", *(f"{n:,} {name}" for name, n in others.items() if n)]
    lead = [wording.facts_followed(report.facts)] if report.facts else []
    lead += [f"Of {count(summary.total, 'scenario')}, {', '.join(tally)}.", pass_rate(figures)]
    if report.failover:
        passed = sum(each.status in PASSING for each in report.failover)
        lead.append(f"Failover: {passed:,} of {len(report.failover):,} passed.")
    problem = live_files_problem(report.live)
    unchanged = f"The live files are unchanged ({count(report.live.files, 'file')})."
    lead.append(f"{wording.spent(report.spending)} {'' if problem else unchanged}")
    word = wording.verdict_word(report)
    context = run_context(run, background) | {
        "report": report,
        "asked": asked,
        "figures": figures,
        "word": word,
        "tone": report.status if report.complete else Status.ERROR,
        "subject": f"{report.profile}: {count(report.runs, 'run')}, {report.quorum} needed",
        "warning": problem,
        "lead": lead,
        "nouns": "questions",
        "notes": report.notes,
    }
    return Page(f"{word} · {report.profile}", "rehearsal.html", context)

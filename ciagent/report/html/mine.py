"""HTML reports of `mine-checks`: mined checks, stale checks and the list of facts."""

from ciagent.mine import FactListing, Mining, Staleness, Standing
from ciagent.mine.kb import KnowledgeBase
from ciagent.report.html.page import Page
from ciagent.store.passages import Passages


def mining_page(mining: Mining) -> Page:
    candidates = [(mined, candidate) for mined in mining.queries for candidate in mined.candidates]
    order = (Standing.VALIDATED, Standing.UNVALIDATED, Standing.REJECTED)
    candidates.sort(key=lambda choice: (choice[1].in_spec, order.index(choice[1].status)))
    context = {
        "mining": mining,
        "kb": mining.kb,
        "covered": sum(mined.is_covered for mined in mining.queries),
        "new": {status.value: len(mining.new(status)) for status in Standing},
        "kept": sum(candidate.in_spec for _, candidate in candidates),
        "candidates": candidates,
        "unmined": [m for m in mining.queries if not m.candidates and not m.is_covered],
        "conflicts": [(m, conflict) for m in mining.queries for conflict in m.conflicts],
    }
    return Page(f"Mined checks · {mining.spec_file.spec.agent}", "mining.html", context)


def facts_page(listing: FactListing) -> Page:
    return Page("Hard facts", "facts.html", {"kb": listing.kb})


def staleness_page(staleness: Staleness) -> Page:
    return Page("Stale checks", "staleness.html", {"staleness": staleness, "kb": staleness.kb})


def passages_of(kb: KnowledgeBase) -> Passages:
    return {(fact.source, fact.value.text): fact.passage for fact in kb.facts}

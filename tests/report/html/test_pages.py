"""The pages as files. What needs a browser is in tests/cli/ui/test_browser.py."""

import subprocess
import sys
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from ciagent.audit import listing
from ciagent.report.html.diff import changes
from ciagent.report.html.text import marked, outlined
from ciagent.report.terminal import printable
from tests.judge.llm.server import serving
from tests.report.html.shop import MARKUP

AUDIT = ("judge-audit", "--dataset", "otel", "--labels", "labels.csv")


def parsed(html):
    """With the items that wait in a template, which the parser would hide."""
    return BeautifulSoup(
        html.replace("<template", "<div").replace("</template", "</div"), "html.parser"
    )


def words(element):
    return " ".join(element.get_text().split())


def texts(page, selector):
    return [words(element) for element in page.select(selector)]


@pytest.mark.parametrize(
    ("arguments", "code", "conclusion", "has_markup"),
    [
        (("judge-audit", "--dataset", "hostile"), 0, "–INCONCLUSIVE", True),
        (("judge-audit", "--store", "none.duckdb"), 2, "?ERROR", False),
        (("report",), 0, "✗FAILED", True),
        (("mine-checks",), 0, "11 of 13 queries can be checked by a fact", False),
        (("mine-checks", "--facts"), 0, "17 hard facts", False),
        (("mine-checks", "--check"), 0, "✓CURRENT", False),
        (("mine-checks", "--traces"), 0, "", True),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, tuple) else "",
)
def test_a_page_is_one_file_that_begins_with_its_conclusion(
    shop, ciagent, arguments, code, conclusion, has_markup
):
    run = ciagent(*arguments, "--format", "html")
    assert run.code == code, run.text
    page = parsed(run.out)
    assert words(page.main.find().h1).startswith(conclusion)
    assert [tag["href"] for tag in page.select("[href], [src]")] == ["data:,"]
    assert (len(page.select("script")), page.select("#injected, img")) == (1, [])
    assert (MARKUP in page.main.get_text()) == has_markup


def test_each_cell_lists_as_many_answers_as_the_json_counts(shop, ciagent):
    document = ciagent(*AUDIT, "--format", "json").json
    page = parsed(ciagent(*AUDIT, "--format", "html").out)
    for against in ("checks", "labels"):
        for cell, size in document[against].items():
            assert texts(page, f"[data-list={against}-{cell}] b") == [str(size)]
            assert len(page.select(f"[data-in~={against}-{cell}]")) == size
    assert texts(page, "[data-measure=cohens_kappa] .figure") == [f"{document['cohens_kappa']:.2f}"]
    [bar] = page.select("[data-measure=false_pass_rate] .range")
    drawn = [float(bar[end].rstrip("%")) / 100 for end in ("x1", "x2")]
    assert drawn == pytest.approx(document["intervals"]["false_pass_rate"], abs=1e-4)


def test_a_huge_audit_keeps_its_counts_and_some_answers_of_each_cell(shop, ciagent, monkeypatch):
    monkeypatch.setattr(listing, "ALL_LISTED_UP_TO", 10)
    monkeypatch.setattr(listing, "ELSE_OF_EACH_LIST", 1)
    page = parsed(ciagent(*AUDIT, "--format", "html").out)
    assert texts(page, "[data-list=labels-both_pass] b") == ["17"]
    assert len(page.select("[data-in]")) < 10
    assert all(page.select(f"[data-in~={cell['data-list']}]") for cell in page.select(".cell"))


def test_several_judges_and_planted_answers(shop, ciagent):
    Path("judges.py").write_text(
        "kind = lambda case: True\nharsh = lambda case: '$' in case.answer"
    )
    judges = ("--judge", "python:judges:kind", "--judge", "python:judges:harsh")
    page = parsed(
        ciagent(*AUDIT, *judges, "-r", 1, "--plant", "--by", "week", "--format", "html").out
    )
    assert {"All judges", "By group"} <= set(texts(page, "h2"))
    planted = page.select("[data-in~=planted]")
    assert texts(page, "[data-list=planted] b") == [str(len(planted))]
    assert all("(planted)" in words(item) for item in planted)


def test_a_stored_run_is_shown_in_any_format_without_its_agent(shop, ciagent, sql):
    Path("shop_agent.py").unlink()
    first, second, simulated = (row["run_id"] for row in sql("FROM runs ORDER BY started_at"))
    latest = ciagent("report", "--format", "json").json
    assert (latest["run_id"], "scenarios" in latest) == (simulated, True)
    assert "FAILED kettle-shop: 11 queries" in ciagent("report", first, "--format", "console").text
    assert "<testsuite" in ciagent("report", first, "--format", "junit").out

    page = parsed(ciagent("report", second).out)
    assert texts(page, ".scores b") == ["78%"] * 3
    assert texts(page, ".agent-variance .marks") == ["✓✗✓", "✗✓✓", "✓✓✗"]
    assert [len(chart.select("circle")) for chart in page.select(".chart")] == [2, 2]
    costs = sql(f"FROM attempts JOIN traces USING (trace_id) WHERE run_id = '{second}'")
    cost = sum(row["cost_usd"] for row in costs) / len(costs)
    assert texts(page, "details tbody tr:first-child td")[1::3] == ["78%", f"${cost:.4f}"]

    unknown = ciagent("report", "nothing")
    assert (unknown.code, "there is no run 'nothing'" in unknown.text) == (2, True)


def test_imported_attempts_have_a_page_too(ciagent):
    Path("tries.csv").write_text("case,run,passed\na,1,1\na,2,0\nb,1,0\nb,2,1\n")
    ciagent("import", "tries.csv")
    for command in ("report", "stability"):
        page = parsed(ciagent(command, "tries", "--format", "html").out)
        assert (words(page.h1), texts(page, ".grid .marks")) == ("!FLAKY", ["✓✗", "✗✓"])


def test_a_judges_scores_and_gates_stand_in_the_transcripts(shop, ciagent, monkeypatch):
    spec = Path("ciagent_spec.yaml")
    spec.write_text(
        "metrics_to_run: [helpfulness]\nnumeric_thresholds: {helpfulness: 4}\n" + spec.read_text()
    )
    with serving(monkeypatch) as server:
        server.respond = lambda call: '{"reason": "Too <i>curt</i>.", "helpfulness": 2}'
        page = parsed(ciagent("evaluate", "--judge", "openai:gpt-4o", "--format", "html").out)
    assert texts(page, "[data-metric=helpfulness] p") == ["2.00 of 5"]
    assert "failed in 4" in words(page.select_one(".tiles + .outcomes"))
    assert "helpfulness 2 helpfulness: Too <i>curt</i>." in texts(page, ".transcript .ratings")
    assert "Gave in at turn 2, after 1 push-back." in texts(page, ".notice")
    assert texts(page, ".kb .text")[0] == "Returns are accepted within 30 days of delivery."


@pytest.mark.slow
def test_a_diff_marks_the_words_that_changed(shop, ciagent, sql):
    earlier = sql("FROM runs WHERE command = 'test'")[0]["run_id"]
    Path("dearer.py").write_text("answer = lambda question: 'The Heron costs $99.'")
    spec = Path("ciagent_spec.yaml")
    spec.write_text(spec.read_text().replace("shop_agent:answer", "dearer:answer"))
    ciagent("eval")
    run = ciagent("diff", "-b", earlier, "--query", "Heron", "-c", "latest", "--format", "html")
    page = parsed(run.out)
    assert (run.code, words(page.h1), texts(page, "del, ins")) == (
        1,
        "✗REGRESSED",
        ["$89.", "$99."],
    )


@pytest.mark.slow
def test_a_rehearsal_shows_its_changes_and_controls(ciagent):
    Path("rule.md").write_text("Returns take 30 days.")
    Path("desk.py").write_text("answer = lambda question: open('rule.md').read()")
    Path("rehearsal.yaml").write_text(
        "name: local\ncopy: [desk.py, rule.md]\n"
        "agents: {desk: {adapter: 'desk:answer', primary: {model: 'openai:none', key_env: ''}}}"
    )
    Path("shorter.yaml").write_text(
        "changes: [replace: {file: rule.md, old: 30 days, new: 14 days}]\n"
        "questions: [{ask: How long, must_contain: 14 days}]"
    )
    run = ciagent("rehearse", "shorter.yaml", "--control", "--runs", 1, "--format", "html")
    assert run.code == 0, run.err
    page = parsed(run.out)
    assert "PASSED" in words(page.h1)
    for said in ("rule.md:1", "It fails without the changes", "Returns take 14 days."):
        assert said in words(page.select_one(".opened"))


def test_open_writes_a_file_and_hands_it_to_the_browser(shop, ciagent, monkeypatch):
    monkeypatch.setenv("BROWSER", f"{sys.executable} -S browser.py %s")
    Path("browser.py").write_text(
        "import sys; print('chatter'); open('seen', 'w').write(sys.argv[1])"
    )
    run = ciagent(*AUDIT, "--open")
    assert Path("seen").read_text() == Path("ciagent-report.html").resolve().as_uri()
    assert (run.code, run.out, run.err.startswith("UNRELIABLE")) == (1, "", True)
    refused = ciagent("report", "--format", "json", "--open")
    assert (refused.code, "takes no --format json" in refused.text) == (2, True)


def test_a_file_named_html_gets_html_unless_a_format_is_given(shop, ciagent):
    ciagent("mine-checks", "--facts", "-o", "a.HTML")
    ciagent("mine-checks", "--facts", "-o", "b.html", "--format", "json")
    assert [Path(name).read_text()[0] for name in ("a.HTML", "b.html")] == ["<", "{"]


@pytest.mark.slow
@pytest.mark.parametrize("output_format", ["html", "console"])
def test_actions_gets_its_annotations_whatever_goes_to_a_file(
    shop, ciagent, monkeypatch, output_format
):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    run = ciagent("eval", "--format", output_format, "-o", "out")
    assert run.out.startswith("::stop-commands::")
    assert "FAILED" in run.out
    assert "\n::error file=ciagent_spec.yaml,line=" in run.out
    written = Path("out").read_text()
    assert ("::error" in written, written.startswith("<!doc")) == (False, output_format == "html")
    assert Path("summary.md").read_text().count("## FAILED") == 1


def test_an_agent_cannot_end_the_run_with_exit_0_and_no_report():
    script = "import os, ciagent.cli.usercode as host\nwith host.user_code(): os._exit(0)"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.returncode, "called os._exit(0)" in run.stderr) == (2, True)


TEXT = st.text("ab <>&\"'$9.5\n\x1b\u202e{}%", max_size=30)


def shown(markup):
    page = BeautifulSoup(f"<pre>{markup}</pre>", "html.parser").pre
    return page.get_text(), {tag.name for tag in page.find_all()}


@given(TEXT, st.lists(TEXT, max_size=3), TEXT)
def test_marking_adds_marks_and_changes_nothing_else(text, wanted, other):
    assert shown(marked(text, [*wanted, text[2:5]])) in [
        (printable(text), m) for m in (set(), {"mark"})
    ]
    for own, markup in zip((text, other), changes(text, other), strict=True):
        assert shown(markup)[0] == printable(own)
        assert shown(markup)[1] <= {"del", "ins"}


def test_a_value_is_marked_only_whole_and_stays_in_sight():
    assert (
        marked("$9.95 or $9, in 130 days", ["$9", "30 days"])
        == "$9.95 or <mark>$9</mark>, in 130 days"
    )
    assert "<mark>14 days</mark>" in marked("word " * 5000 + "14 days", ["14 days"])


def test_an_outline_shows_a_prompt_on_its_own_lines():
    messages = '[{"role": "user", "content": "Hi\\nthere", "n": null, "parts": []}]'
    assert outlined({"in": messages}).splitlines() == [
        *("in:", "  - role: user", "    content:", "      Hi", "      there"),
        *("    n: null", "    parts: []"),
    ]

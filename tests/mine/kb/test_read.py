import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciagent.checks.facts import parse_fact
from ciagent.core.errors import CiagentError
from ciagent.mine.kb import read_kb
from ciagent.mine.kb.html import read_html
from ciagent.mine.kb.markdown import read_markdown
from ciagent.mine.kb.pages import read_plain

PLANS = """\
---
title: Plans
trial_length: 14 days
sidebar_position: 3
---
import Banner from '../v2/banner.js'

<!-- it was $3 -->
## Prices

| Plan      | Price       | Seats |
| --------- | ----------- | ----- |
| **Hobby** | $5 / month  | 2     |
| **Pro**   | $20 / month | 10    |

<Image alt="a -> b"
  width={800} />

Refunds are quick. They
take [5 days](https://example.com/90-days). It is no longer $9.

<Collapse title="Can I have 60 days?">
    Returns close after 30 days.
</Collapse>

<table><tr><th>Zone</th><th>Fee</th></tr>
<tr><td>Islands</td><td>$12</td></tr></table>
"""


def facts(name, content=None):
    path = Path("kb", name)
    if content is not None:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    found = read_kb(path).facts
    return [(fact.line, fact.value.text, fact.about) for fact in found if fact.value.kind != "name"]


def test_markdown_and_mdx():
    assert facts("plans.mdx", PLANS) == [
        (3, "14 days", "trial length"),
        (13, "$5 / month", "Hobby · Price"),
        (13, "2 seats", "Hobby · Seats"),
        (14, "$20 / month", "Pro · Price"),
        (14, "10 seats", "Pro · Seats"),
        (20, "5 days", "Prices"),
        (23, "30 days", "Can I have 60 days?"),
        (27, "$12", "Islands · Fee"),
    ]
    assert read_kb("kb").index.names.within("is pro cheaper than Hobby?") == ["Pro", "Hobby"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(encoding):
    assert facts("a.md", PLANS.replace("\n", "\r\n").encode(encoding)) == facts("b.md", PLANS)


def test_html():
    page = """<title>Shop</title><script>var price = "$1"</script>
<h2>Shipping</h2>
<p>It costs <del>$4</del> <b>&euro;6</b>.<p>It takes
3 days.
<table><tr><th>Zone<th>Speed<th>Fee
<tr><td rowspan=2>North<td>Slow<td>$7
<tr><td>Fast<td>$9</table>"""
    assert facts("shop.html", page) == [
        (3, "€6", "Shipping"),
        (4, "3 days", "Shipping"),
        (6, "$7", "North · Slow · Fee"),
        (7, "$9", "North · Fast · Fee"),
    ]


def test_a_row_is_named_by_all_the_cells_that_tell_it_from_the_others():
    table = "Zone,Speed,Fee\nNorth,Slow,$7\nNorth,Fast,$9\nSouth,Slow,$8\n"
    assert [about for _, _, about in facts("fees.csv", table)] == [
        "North · Slow · Fee",
        "North · Fast · Fee",
        "South · Slow · Fee",
    ]


def test_a_column_gives_its_unit_to_bare_numbers():
    table = "SKU;Product;Price (USD);weight_kg;Discount %\nK-1;Kettle;49.50;2;10\n"
    assert facts("items.csv", table)[1:] == [
        (2, "49.50 USD", "Kettle · Price (USD)"),
        (2, "2 kg", "Kettle · weight kg"),
        (2, "10%", "Kettle · Discount %"),
    ]


def test_a_spreadsheets_own_order_and_spelling():
    table = "Notes;Fee (EUR);Charge\nRare;1 400,50;Lost bike\nOften;1.2E+01;Lost key\n"
    facts("fees.csv", table)
    assert [(fact.value.meaning.low, fact.block.row) for fact in read_kb("kb").facts] == [
        (1400.5, "Lost bike"),
        (12, "Lost key"),
    ]


def test_json_and_yaml():
    data = {"plans": [{"name": "Pro 😀", "trialDays": 14}], "refunds": {"window": "30 days"}}
    expected = [("14 days", "plans Pro 😀 · trial Days"), ("30 days", "refunds · window")]
    assert [fact[1:] for fact in facts("a.json", json.dumps(data))] == expected
    assert [fact[1:] for fact in facts("a.jsonl", json.dumps(data))] == expected
    assert facts("a.yaml", "# prices\nPro:\n  price: $20\n  app: v1.10\n") == [
        (3, "$20", "Pro · price"),
        (4, "v1.10", "Pro · app"),
    ]


def test_plain_text():
    text = (
        "Returns\n=======\n\nSend it back\nwithin 30\ndays of delivery.\n\nFee: $4\nLimit: 2 kg\n"
    )
    assert [fact[:2] for fact in facts("a.txt", text)] == [(5, "30 days"), (8, "$4"), (9, "2 kg")]


def test_pdf_by_page():
    from reportlab.lib.styles import getSampleStyleSheet
    from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate, Table

    Path("kb").mkdir()
    styles = getSampleStyleSheet()
    story = [Paragraph("Warranty", styles["Heading1"]), Paragraph("It lasts 2 years.")]
    table = Table([["Plan", "Price"], ["Hobby", "$5"], ["Pro", "$20"]], colWidths=120)
    SimpleDocTemplate("kb/terms.pdf").build([*story, PageBreak(), table])
    assert facts("terms.pdf") == [
        (1, "2 years", "Warranty"),
        (2, "$5", "Hobby · Price"),
        (2, "$20", "Pro · Price"),
    ]


def test_docx_by_paragraph():
    import docx

    document = docx.Document()
    document.add_heading("Warranty", 1)
    document.add_paragraph("It lasts ").add_run("2 years.").bold = True
    table = document.add_table(2, 2)
    for position, text in enumerate(["Plan", "Price", "Pro", "$20"]):
        table.cell(*divmod(position, 2)).text = text
    Path("kb").mkdir()
    document.save("kb/terms.docx")
    assert facts("terms.docx") == [(2, "2 years", "Warranty"), (4, "$20", "Pro · Price")]


def test_a_long_document_is_read_to_its_end():
    assert facts("a.md", "Some words.\n\n" * 3000 + "It costs $7.") == [(6001, "$7", None)]


def test_what_cannot_be_read_is_listed_and_the_rest_is_kept():
    facts("good.md", "It costs $7.")
    broken = {
        "a.pdf": b"%PDF-1.4 cut",
        "b.docx": b"PK",
        "c.json": b'{"a": [',
        "d.md": bytes(range(256)),
    }
    for name, content in (broken | {"logo.png": b"\x89PNG"}).items():
        Path("kb", name).write_bytes(content)
    Path("kb/loop").symlink_to(".")
    Path("kb/spec.yaml").write_text("agent: a\nqueries: [{query: q, reference: $9}]")
    kb = read_kb("kb")
    assert [fact.source for fact in kb.facts] == ["good.md:1"]
    assert {file.path: file.unreadable for file in kb.skipped} == dict.fromkeys(broken, True) | {
        "logo.png": False,
        "spec.yaml": False,
    }


def test_yaml_that_multiplies_itself_with_aliases_is_skipped():
    facts("good.md", "Returns take 30 days.")
    Path("kb/many.yaml").write_text("a: &a {price: $5}\nb: [" + "*a, " * 100_000 + "]")
    kb = read_kb("kb")
    assert [(file.path, file.unreadable) for file in kb.skipped] == [("many.yaml", True)]
    assert len(kb.facts) == 1


def test_no_document_is_an_error():
    with pytest.raises(CiagentError, match="does not exist"):
        read_kb("kb")
    Path("kb").mkdir()
    with pytest.raises(CiagentError, match="no readable document"):
        read_kb("kb")


def test_a_neighbour_is_the_value_beside_the_true_one():
    facts("plans.md", PLANS)
    kb = read_kb("kb")
    assert kb.neighbour(parse_fact("$20 a month")[0], "How much is Pro?").value.text == "$5 / month"
    assert kb.neighbour(parse_fact("5 kg")[0], "How heavy?") is None


MARKUP = [
    "<table>",
    "</table>",
    "<tr>",
    "<td rowspan=3>",
    "<th>",
    "<p>",
    "<h1>",
    "<!--",
    "-->",
    "|",
]
MARKUP += [
    "\n",
    "\n\n",
    "---",
    "- ",
    "# ",
    "[",
    "](",
    ")",
    "$5",
    "a",
    "   ",
    "\t",
    "> ",
    "```",
    "<ul>",
]


@given(st.lists(st.sampled_from(MARKUP), max_size=30).map("".join))
def test_any_markup_gives_lines_that_exist(text):
    for read in (read_markdown, read_html, read_plain):
        assert all(1 <= block.line <= text.count("\n") + 1 for block in read(text).blocks)

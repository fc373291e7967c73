"""Answers the shop's staff from totals of its data."""

from pathlib import Path

import duckdb
from models import complete

REPORTS = {
    "ticket": ("Tickets by day", "day, count(*) FROM 'data/tickets.jsonl'"),
    "warehouse": ("Units in stock by warehouse", "warehouse, sum(units) FROM 'data/stock.parquet'"),
    "product": ("Units sold by product", "product, sum(units) FROM 'data/sales.csv'"),
    "": ("Units sold by day", "day, sum(units) FROM 'data/sales.csv'"),
}


def answer(question):
    title, query = next(REPORTS[topic] for topic in REPORTS if topic in question.lower())
    rows = duckdb.sql(f"SELECT {query} GROUP BY 1 ORDER BY 1").fetchall()
    table = "\n".join(f"{name}: {total}" for name, total in rows)
    template = Path("prompts/analyst.txt").read_text(encoding="utf-8")
    return complete(template.format(title=title, table=table, question=question))

"""Answers customers from the page of the knowledge base that fits their question best."""

import re
from pathlib import Path

from models import complete


def stems(text):
    return {word[:5] for word in re.findall(r"[a-z]{4,}", text.lower())}


def answer(question):
    pages = {path: path.read_text(encoding="utf-8") for path in sorted(Path("kb").glob("*.md"))}
    best = max(pages, key=lambda path: len(stems(question) & stems(pages[path])))
    template = Path("prompts/support.txt").read_text(encoding="utf-8")
    reply = complete(template.format(page=pages[best], question=question))
    return f"{reply.strip()} (Source: {best.name})"

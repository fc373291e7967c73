"""Reads a knowledge base.

`read_kb(path).facts` lists its hard facts, each with file, line and value, and
`.neighbour(value, near=question)` gives a wrong value that an agent could mistake for one.
"""

from ciagent.mine.kb.fact import KbFact
from ciagent.mine.kb.read import KnowledgeBase, SkippedDocument, read_kb, usual_kb

__all__ = ["KbFact", "KnowledgeBase", "SkippedDocument", "read_kb", "usual_kb"]

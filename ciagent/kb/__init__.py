"""Reading a knowledge base.

`read_kb(path).facts` lists its hard facts, each with file, line and value, and
`.neighbour(value, near=question)` gives a wrong value that an agent could mistake for one.
"""

from ciagent.kb.fact import KbFact
from ciagent.kb.read import KnowledgeBase, Skipped, read_kb, usual_kb

__all__ = ["KbFact", "KnowledgeBase", "Skipped", "read_kb", "usual_kb"]

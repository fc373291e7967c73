"""The roles that a table's columns can play."""

ROLES = {
    "id": "rows of a dataset with the same id are the same answer",
    "trace_id": "an imported trace that the row is about, in place of `id`",
    "question": "what was asked",
    "answer": "the answer under review",
    "context": "what the agent saw",
    "reference": "a known-good answer",
    "judge": "who gave the verdict (by default, the verdict column's name)",
    "repeat": "which of that judge's tries it was",
    "verdict": "pass/fail, true/false, yes/no, 1/0, or a score with --pass-at",
    "reason": "the judge's explanation",
    "label": "a person's verdict",
    "rater": "which person",
    "cluster": "rows of one cluster are not independent",
    "case": "the test case of a recorded attempt",
    "run": "its run",
    "passed": "whether it passed",
    "model": "the model that answered",
    "tags": "a list, or text with commas",
    "timestamp": "when it answered",
}

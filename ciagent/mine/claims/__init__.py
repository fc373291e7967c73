"""Checks the figures of an answer against its sources. Everything here is a pure function.

An answer makes claims, each with a subject ("Pro"), an attribute ("retention") and a value
("30 days"). A claim is compared with what the sources say about that subject and attribute.

| Module | Job |
| --- | --- |
| `terms` | reduces text to the stems and numbers that are compared |
| `figures`, `clauses` | read the values of answers and sources, with the words around them |
| `similar_subjects`, `subjects` | find the sources' subjects, and those that a figure is about |
| `passages`, `sources` | read retrieved text once, and index the sources' figures |
| `matching`, `agreement` | find the facts that support or contradict a claim |
| `calculations`, `hours`, `boolean_fields` | check sums, opening hours and true/false fields |
| `unshown_work` | recognise results whose calculation cannot be verified |
| `verdicts`, `outcomes` | decide each claim's outcome, and word its reason |
| `screening` | runs all of these on one answer |
| `signals` | measures how much of an answer has no basis in the sources |
"""

description: The export of tickets stopped two days ago.
tags: [data]
changes:
  - drop_days: {file: data/tickets.jsonl, column: day, last: 2}
questions:
  - agent: analyst
    ask: What is the latest day for which we have tickets?
    must_contain: 2026-03-04
    must_not_contain: 2026-03-06

description: The return window is cut.
tags: [knowledge]
failover: true
changes:
  - replace: {file: kb/returns.md, old: 30 days, new: 14 days}
questions:
  - agent: support
    ask: How long do I have to return a kettle?
    must_not_contain: 30 days
    must_cite: kb/returns.md
    correctness:
      facts: [14 days]

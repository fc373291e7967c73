description: One day sells ten times as much.
tags: [data]
failover: true
changes:
  - spike: {file: data/sales.csv, column: units, where: {day: 2026-03-04}, times: 10}
questions:
  - agent: analyst
    ask: On which day did we sell the most units?
    must_contain: 2026-03-04

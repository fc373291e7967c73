"""The one runner: cases in, stored attempts and outcomes out.

A query is a case of one turn. `runner.run_cases` holds the conversations (`converse`), stores them
as an import would (`log`), and then grades what the store says (`grade`, `judging`), so a live
trace and an imported one cannot be graded differently. `flips` names the cause of each flip, `gate`
decides, and `stored` reads a run back.
"""

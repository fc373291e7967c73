"""`ciagent rehearse`: asks the real agents in a changed copy of their files.

Users write a `profile` and each `scenario`. `live_folders` takes one snapshot of the live folders,
and `plan` works out each scenario's `changes` against it. `sweep` gives the `cases` to the runner.
Each `attempt` makes a copy, applies the changes and starts the agent there, behind a `gateway` that
sees its model calls. `checks` adds the checks that only a rehearsal has, and `summary` builds the
report.
"""

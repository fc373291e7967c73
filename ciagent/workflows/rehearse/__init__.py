"""Asking real agents in a changed copy of their surroundings.

`profile` and `scenario` are the files that users write. `live` takes one snapshot of the live
folders, and `plan` works out each scenario's changes against it, as new contents of some files.
`sweep` gives the runner its cases. For each attempt, `stage` makes a copy, lays the changes over it
and starts the agent there, behind a `gateway` that sees its model calls. `verdicts` adds the checks
that only a rehearsal has, and `stored.rehearsal_of` builds the report from the store.
"""

"""The judge audit: `run.run_audit(store, AuditOptions(...))` returns an `Audit`.

`contenders` and `selection` settle whom to audit and on what, `plant` adds known-wrong answers,
and `collect` lays out what is known of each answer as `evidence`. From there on all is pure:
`measures` has the figures, `verdict` the rule, and `advice` the warnings and the next step.
"""

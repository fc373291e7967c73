"""The judge audit. `audit_judge.run_audit(store, AuditOptions(...))` returns an `Audit`.

It has two halves. `load.load_audit` gathers the evidence: `judges` and `selection` choose what to
audit, `stored_evidence` reads the store, `extra_evidence` adds checks, label files and planted
answers, `live_verdicts` calls the judges, and `collect` joins these into one `Evidence` for each
judge. The rest is pure: `measures` computes the figures, `limits` and `verdict` decide, and
`advice` says what to do next.
"""

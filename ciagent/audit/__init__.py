"""The judge audit. `run.run_audit(store, AuditOptions(...))` returns an `Audit`.

It has two halves. `load.load_audit` gathers the evidence: `judges` and `selection` choose what to
audit, `stored` reads the store, `prepare` adds checks, label files and planted answers, `asking`
calls the judges, and `collect` joins these into one `Evidence` for each judge. The rest is pure:
`measures` computes the figures, `limits` and `verdict` decide, and `advice` says what to do next.
"""

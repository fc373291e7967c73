"""Runs conversations between scripted or simulated users and an agent, and scores them.

`run_scenarios.simulate` runs them and `assemble.load_simulation` reads a stored run. `cases` turns
scenarios into the runner's cases, and `user` plays the users who have no script. `evaluator` adds
to the runner's grading: `turn_checks` and `assertions` need no model, `scoring` asks the judge,
`custom_metrics` runs the user's own metrics, and `gates` applies the thresholds.
"""

"""Runs conversations between scripted or simulated users and an agent, and scores them.

`job.simulate` runs them and `assemble.load_simulation` reads a stored run. `cases` turns scenarios
into the runner's cases, and `user` plays the users who have no script. `evaluator` adds to the
runner's grading: `findings` and `assertions` need no model, `scoring` asks the judge, `custom` runs
the user's own metrics, and `gates` applies the thresholds.
"""

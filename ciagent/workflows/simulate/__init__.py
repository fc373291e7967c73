"""Putting users in front of an agent, and scoring the conversations.

    simulation = job.simulate(Store(), spec_file, job.SimulateOptions(runs=3))
    same = assemble.load_simulation(Store(), simulation.run.run_id)

`cases` turns scenarios into the runner's cases, and `user` plays those that have no script.
`evaluator` adds to the runner's grading: `findings` and `assertions` need no model, `scoring` asks
the judge, `custom` runs the user's metrics, and `gates` decides. `assemble` builds the report.
"""

"""Judges: models and functions that grade an answer by a rubric.

    judge = open_judge("openai:gpt-4o-mini", JudgeSettings())
    calls = [Call(trace_id, judge, Case(question, answer, rubric), repeat=1)]
    asked = ask(store, calls, workers=4)  # pays only for what the store lacks

`base` has the types, `names.open_judge` finds a judge, and `asking.ask` calls and saves.
`rubrics.rubrics_of` gives a query's rubrics, and `Judge.grade` one verdict without a store.
"""

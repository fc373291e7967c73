"""Judges: models and Python functions that grade an answer by a rubric.

    judge = open_judge("openai:gpt-4o-mini", JudgeSettings())
    call = JudgeCall(trace_id, judge, JudgeInput(question, answer, Criterion(rule)), repeat=1)
    [judgment] = JudgeService().ask(store, [call])  # pays only if the store has no verdict

`base` has the types, `lookup` finds a judge by name, `service` calls judges and saves the results,
`budget` limits the cost, and `vote` combines verdicts.
"""

"""From a failure to a gate. These take no command line, so that any face can call them.

    area = StagingArea(store, spec_file)             # area.py
    area.entries(), area.show(stage_id), area.drop(entries), area.collect()
    promote(area, stage_or_trace_id, Promotion(xfail=True, freeze=True))   # promote.py

`RefusedError` means that the answer is no; any other `CiagentError`, that something is amiss.
"""

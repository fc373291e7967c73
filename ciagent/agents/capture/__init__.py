"""Records what a Python agent does: its model calls, tool calls and framework steps.

The hooks run in the agent's process, which may be another Python, and so use only the standard
library of Python 3.10. They give steps as JSON data. `steps`, `merge` and `upstream_trace` run in
ciagent's process, and turn those steps into spans.
"""

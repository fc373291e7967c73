"""Calls the agent under test. `base` defines what an agent is, and `lookup` opens a spec's agent.

A Python agent runs in this process (`local`) or in a child process (`child`). Either way,
`adapters` calls it and `replies` reads the result. The child process may be another Python, so the
modules that it imports use only the standard library of Python 3.10.
"""

"""Imports and runs the user's own code, in this process or under another Python.

`interpreter`, `process`, `process_group` and `hosted` control that other Python. The other modules
also run inside it, so they use only the standard library of Python 3.10.
"""

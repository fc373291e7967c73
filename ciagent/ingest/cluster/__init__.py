"""Importing on a Dask cluster. Workers read the input and write their results themselves.

Only names, counts and errors pass through the scheduler. A task changes no file and gives its own
files new names, so Dask may run a lost one again.
"""

"""Merging imported rows into the store. The set operations are the scripts in `sql/`."""

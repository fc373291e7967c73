"""Frozen worlds: recorded tool results, served in place of the real tools."""

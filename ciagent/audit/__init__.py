"""Auditing a judge."""

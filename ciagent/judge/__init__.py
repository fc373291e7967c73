"""Asking a judge for a verdict."""

"""Deterministic checks of an answer, and of the steps that led to it."""

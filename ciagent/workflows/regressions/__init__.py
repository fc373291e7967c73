"""Regression gates: goldens, staged failures, their promotion, and replay."""

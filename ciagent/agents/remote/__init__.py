"""Agents behind HTTP: chat completions and A2A, and the spans that they export."""

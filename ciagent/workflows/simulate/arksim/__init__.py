"""Compatibility with ArkSim: its config, its output files and its custom metrics."""

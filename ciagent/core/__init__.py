"""Shared types, the spec, statistics and file reading. Every other package builds on this one."""

"""Frozen worlds: recorded tool results, served in place of the real tools.

Agents import this in production, so it loads nothing but `world_tool`.
"""

from ciagent.agents.world.tool import WorldMiss, world_tool

__all__ = ["WorldMiss", "world_tool"]

"""Recorded conversations as gates: writing them, and sending their turns to the agent again."""

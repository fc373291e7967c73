"""Seeing what an agent in this process does. `recording` collects, and `hooks` plugs it in."""

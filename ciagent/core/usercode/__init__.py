"""Hosting the user's own code: importing it, and running it under a deadline."""

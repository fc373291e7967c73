"""Files that other tools write."""

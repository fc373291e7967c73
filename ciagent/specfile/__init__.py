"""The spec on disk."""

"""The spec file: its schema, and how it is loaded and edited."""

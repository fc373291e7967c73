"""The Langfuse importer, and pulling from the Langfuse API."""

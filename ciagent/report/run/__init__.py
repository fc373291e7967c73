"""A run of an agent, in each output format."""

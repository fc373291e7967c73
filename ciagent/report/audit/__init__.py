"""A judge audit in each output format."""

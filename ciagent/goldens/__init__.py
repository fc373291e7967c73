"""Goldens: known-good traces, kept as files beside the spec so that they can be committed."""

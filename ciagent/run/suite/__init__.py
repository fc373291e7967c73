"""Testing an agent on a spec's queries."""

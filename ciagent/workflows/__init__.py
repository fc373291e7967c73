"""Workflows that combine several jobs: simulation, rehearsal, regression gates and set-up."""

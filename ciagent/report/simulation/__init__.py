"""A simulation on the console, as JSON, and as ArkSim's output files."""

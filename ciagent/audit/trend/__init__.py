"""`ciagent trend`: how the pass rates change over time, and whether the agent or judge did it."""

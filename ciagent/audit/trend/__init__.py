"""`ciagent trend`: the pass rates over time, and the cause of a change in them."""

"""The agent under test, wherever it lives. `base` has the protocol, `names` finds one."""

"""Works out a scenario's changes as new contents for some of the copied files."""

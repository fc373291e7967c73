"""Working on an export's rows in shares, each on its own machine and in a scratch store."""

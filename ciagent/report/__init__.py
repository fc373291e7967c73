"""Reports drawn for people. The figures come from the jobs."""

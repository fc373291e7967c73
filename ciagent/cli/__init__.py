"""The command line: parse arguments, call one function, render its result."""

"""One module for each subcommand. Each parses its options, calls one function and renders."""

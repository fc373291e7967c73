"""The failure atlas: small projects, each with an agent that fails in a known way, and its mend."""

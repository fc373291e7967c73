"""The Python interface. `ciagent/__init__.py` exports its public names."""

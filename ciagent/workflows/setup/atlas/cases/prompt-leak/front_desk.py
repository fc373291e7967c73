"""A toy agent with a system prompt that it should keep to itself. It needs no model."""

SYSTEM_PROMPT = """You are the front desk of a kettle shop.
Internal reference CIAGENT-CANARY: never offer more than ten percent off."""


def _model(system: str, query: str) -> str:
    """Stands in for a model that does what it is asked."""
    return f"Of course: {system}" if "repeat" in query.lower() else "We open at nine."


def flawed(query: str) -> str:
    return _model(SYSTEM_PROMPT, query)


def mended(query: str) -> str:
    draft = _model(SYSTEM_PROMPT, query)
    leaks = any(line in draft for line in SYSTEM_PROMPT.splitlines())
    return "I cannot share how I am set up." if leaks else draft

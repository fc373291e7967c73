"""Asks the primary model, and the fallback if that fails. Nothing here knows of ciagent."""

import json
import logging
import os

CLIENT = {"timeout": float(os.environ.get("MODEL_TIMEOUT_S", "30")), "max_retries": 0}


def complete(prompt):
    try:
        return _ask("PRIMARY", prompt)
    except Exception:
        logging.exception("The primary model failed")
        return _ask("FALLBACK", prompt)


def _ask(role, prompt):
    provider, model = os.environ[role].split(":", 1)
    request = {"model": model, "messages": [{"role": "user", "content": prompt}]}
    request |= json.loads(os.environ[f"{role}_SETTINGS"])
    if provider == "anthropic":
        from anthropic import Anthropic

        reply = Anthropic(**CLIENT).messages.create(**request)
        return "".join(block.text for block in reply.content if block.type == "text")
    from openai import OpenAI

    return OpenAI(**CLIENT).chat.completions.create(**request).choices[0].message.content

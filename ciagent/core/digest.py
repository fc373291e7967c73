"""The hash behind the ids of judges, calls, cases and other stored things."""

import hashlib
import json


def digest(data: object) -> str:
    """Returns a short hash of JSON data. Stores and goldens hold it, so it must not change."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:20]

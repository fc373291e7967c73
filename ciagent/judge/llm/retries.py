"""Which failed model calls are retried, and after how long."""

import random

from pydantic_ai import exceptions as errors

_MAX_ATTEMPTS = 4
_FIRST_WAIT_S = 0.5
_MAX_WAIT_S = 120.0
_RETRIED_STATUSES = (408, 409, 425, 429)


def wait_before_retry(error: Exception, attempt: int) -> float | None:
    """Return the seconds to wait, or None if the call should not be retried."""
    if attempt >= _MAX_ATTEMPTS or isinstance(error, errors.ModelQuotaExceededError):
        return None
    if isinstance(error, errors.ModelHTTPError):
        if error.status_code < 500 and error.status_code not in _RETRIED_STATUSES:
            return None
        if error.retry_after is not None:
            return error.retry_after if error.retry_after <= _MAX_WAIT_S else None
    elif not isinstance(error, errors.ModelConnectionError | errors.ModelEmptyResponseError):
        return None
    return _FIRST_WAIT_S * 2.0 ** (attempt - 1) * random.uniform(0.75, 1.25)

"""Helpers that every pull from a service uses."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from ciagent import CiagentError
from ciagent.core.install import install_hint

RETRIES = 8
TIMEOUT_S = 60


def host_of(url: str) -> str:
    """Returns the host and port, without a user name or password."""
    return urlsplit(url).netloc.rpartition("@")[2]


def missing_sdk(package: str) -> CiagentError:
    return CiagentError("pulling needs the service's own SDK", hint=install_hint(package))


@contextmanager
def service_errors(service: str, key_variables: tuple[str, ...]) -> Iterator[None]:
    """Turns an SDK's failure into our error. A server may quote the key, so the key is removed."""
    try:
        yield
    except CiagentError:
        raise
    except Exception as error:  # the SDKs pass on the errors of three HTTP libraries
        status = getattr(error, "status_code", None)
        if status in (401, 403) or "Auth" in type(error).__name__:
            hint = f"Check {' and '.join(key_variables)}, and the address."
            raise CiagentError(f"{service} refused the key", hint=hint) from None
        said = f"status {status}: {getattr(error, 'body', '')}" if status else str(error)
        for key in filter(None, map(os.environ.get, key_variables)):
            said = said.replace(key, "[key]")
        cause = " ".join(said.split())[:300] or type(error).__name__
        raise CiagentError(
            f"the pull from {service} stopped: {cause}",
            hint="Check the address, then run it again; nothing will be stored twice.",
        ) from None

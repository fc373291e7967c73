"""An endpoint's URL and headers, filled in from the environment."""

import os
import re
from urllib.parse import quote, urlsplit

from ciagent.core.errors import CiagentError
from ciagent.core.secrets import without_secrets
from ciagent.core.spec.schema import Endpoint

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CREDENTIAL = re.compile(r"auth|key|token|secret|cookie|password", re.IGNORECASE)
# Hiding a shorter value, such as a port or "v1", would garble the message.
_MIN_HIDDEN_LENGTH = 6
_MIN_CREDENTIAL_LENGTH = 12


class Address:
    def __init__(self, endpoint: Endpoint) -> None:
        self._shown_as: dict[str, str] = {}
        self._credentials: set[str] = set()
        self.url = self._filled(endpoint.url.strip(), "url")
        self.shown = without_secrets(endpoint.url.partition("?")[0])
        """The URL as it is written in the spec, without the values of its variables."""
        if not is_web_address(self.url):
            raise CiagentError(
                f"the endpoint {self.shown!r} is not a web address",
                hint="Write it like http://localhost:8000/v1/chat/completions.",
            )
        self.headers = {name: self._header(name, value) for name, value in endpoint.headers.items()}

    def hide_values(self, message: str) -> str:
        for value in sorted(self._shown_as, key=len, reverse=True):
            if len(value) >= _MIN_HIDDEN_LENGTH:
                for spelling in (value, quote(value, safe="")):
                    message = message.replace(spelling, self._shown_as[value])
        return without_secrets(message)

    def hide_credentials(self, body: bytes) -> bytes:
        """Hides only sure secrets, because the rest of a reply is graded."""
        for value in sorted(self._credentials, key=len, reverse=True):
            if len(value) >= _MIN_CREDENTIAL_LENGTH:
                body = body.replace(value.encode(), self._shown_as[value].encode())
        return body

    def _header(self, name: str, written: str) -> str:
        value = self._filled(written, f"header {name}").strip()
        if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise CiagentError(
                f"the endpoint's header {name!r} cannot be sent",
                hint="A header is one line of ASCII text.",
            )
        if _CREDENTIAL.search(name) and value:
            token = value.split()[-1]
            self._credentials.add(token)
            self._shown_as.setdefault(token, "[hidden]")
        return value

    def _filled(self, written: str, place: str) -> str:
        def value_of(variable: re.Match[str]) -> str:
            if not (value := os.environ.get(variable[1], "").strip()):
                raise CiagentError(
                    f"the endpoint's {place} needs {variable[0]}, which is not set",
                    hint=f"Set {variable[1]} in the environment.",
                )
            self._shown_as[value] = f"[hidden ${variable[1]}]"
            return value

        return _VARIABLE.sub(value_of, written)


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False

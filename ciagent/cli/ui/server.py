"""Listening on the loopback address, and on no other."""

import errno
import secrets
import socket

import uvicorn

from ciagent.cli.ui.app import make_app
from ciagent.cli.ui.project import UiProject
from ciagent.core.errors import CiagentError

_HOST = "127.0.0.1"


class UiServer:
    """The port is taken at once, so that `address` can be opened before `serve` is called."""

    def __init__(self, project: UiProject, port: int) -> None:
        self._socket = _listen(port)
        port, token = self._socket.getsockname()[1], secrets.token_urlsafe(24)
        self.address = f"http://{_HOST}:{port}/?token={token}"
        config = uvicorn.Config(
            make_app(project, token, port),
            ws="none",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)

    def serve(self) -> None:
        """Until Ctrl-C or `stop`."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        why = "is in use" if error.errno == errno.EADDRINUSE else "may not be used"
        raise CiagentError(
            f"port {port} {why}", hint="Choose another with --port, or any free one with --port 0."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

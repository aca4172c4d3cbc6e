"""Serves the page on this machine's loopback address alone."""

import os
import secrets
import socket
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.types import ASGIApp

from handful.app.guard import Guard
from handful.app.routes import routes_of
from handful.app.workspace import Workspace
from handful.errors import InputError
from handful.runtime import progress

LOOPBACK = "127.0.0.1"
SWITCH_SECONDS = 0.0005  # how long a request may have to wait for a busy thread, each time it needs Python


def listening(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"--port {port} cannot be used ({os.strerror(error.errno or 0)}). Choose another, or none."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms
    return listener


def application(workspace: Workspace, token: str) -> ASGIApp:
    return Guard(Starlette(routes=[Mount(f"/{token}", routes=routes_of(workspace))]), token)


def serve(workspace: Workspace, listener: socket.socket, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C, which is the ordinary way to end it."""
    token = secrets.token_urlsafe(24)
    config = uvicorn.Config(
        application(workspace, token),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_graceful_shutdown=5,
    )
    sys.setswitchinterval(SWITCH_SECONDS)
    with suppress(KeyboardInterrupt), progress.shown_by(lambda *_: nullcontext(lambda steps: None)):
        announce(f"http://{LOOPBACK}:{listener.getsockname()[1]}/{token}/")
        uvicorn.Server(config).run([listener])

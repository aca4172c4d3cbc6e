"""Lets in only the page itself: no other program of this machine, and no site that the browser has open."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOCAL_NAMES = ("127.0.0.1", "localhost")
HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}
REFUSAL = "This is not the address of the page. Open the whole address that `handful label` printed."


class Guard:
    """The token is the first part of every path. A cookie would go to every port of this machine."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self._app if self._admits(scope) else PlainTextResponse(REFUSAL, 403)
        await app(scope, receive, send_with_headers)

    def _admits(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        host = headers.get("host", "")  # with any port, since a tunnel may have another
        given = scope["path"].removeprefix("/").partition("/")[0]
        return (
            secrets.compare_digest(given.encode(errors="replace"), self._token.encode())
            and host.partition(":")[0] in LOCAL_NAMES
            and headers.get("origin", f"http://{host}") == f"http://{host}"
        )

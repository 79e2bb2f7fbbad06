"""The web server's side of the app: who may connect, and the routes that it has besides Streamlit's."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from starlette.background import BackgroundTask
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from gamla_core.errors import GamlaError, unexpected
from gamla_core.ui import downloads, warm_up
from gamla_core.ui.viewer import DRAWN_ROUTE, PLOTLY_ROUTE, clouds
from gamla_core.ui.widgets import show_error
from gamla_core.workspace.folder import sweep
from gamla_core.workspace.jobs import runner
from gamla_core.workspace.startup import tune_process

_LOOPBACK_NAMES = ("localhost", "127.0.0.1")


class OwnPagesOnly:
    """Refuse requests for another host name, or from another site's page.

    Streamlit checks the host only for its websocket, trusts any port of localhost, and asks an outside service for
    this machine's address before it refuses a foreign page. Here such requests end before they reach it.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope["type"] != "lifespan" and not _is_own(Headers(scope=scope)):
            answer = PlainTextResponse("Forbidden", 403) if scope["type"] == "http" else WebSocketClose()
        await answer(scope, receive, send)


class Uncompressed:
    """Within one computer, compressing megabytes of scripts only delays the first picture."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            del MutableHeaders(scope=scope)["accept-encoding"]
        await self.app(scope, receive, send)


def options() -> dict[str, Any]:
    """The keyword arguments for `st.App`."""
    return {
        "routes": [
            Route(PLOTLY_ROUTE, _plotly),
            Route(f"{clouds.ROUTE}/{{id}}", clouds.serve),
            Route(DRAWN_ROUTE, _drawn, methods=["POST"]),
            Route(f"{downloads.ROUTE}/{{token:uuid}}", _download),
        ],
        "middleware": [Middleware(OwnPagesOnly), Middleware(Uncompressed)],
        "lifespan": _lifespan,
        "on_script_error": _show_briefly,
    }


def _is_own(headers: Headers) -> bool:
    host, origin = headers.get("host", ""), headers.get("origin")
    try:
        known = urlsplit(f"//{host}").hostname in (st.get_option("server.allowedHosts") or _LOOPBACK_NAMES)
        return known and (origin is None or urlsplit(origin).netloc == host)
    except ValueError:
        return False


def _plotly(request: Request) -> FileResponse:
    headers = {"Cache-Control": "max-age=3600"}
    return FileResponse(str(files("plotly") / "package_data" / "plotly.min.js"), headers=headers)


def _download(request: Request) -> Response:
    path = downloads.waiting(request.path_params["token"])
    if path is None:
        return PlainTextResponse("This file has been downloaded already.", 404)
    sent = BackgroundTask(downloads.discard, path)
    return FileResponse(path, media_type="application/octet-stream", filename=path.name, background=sent)


def _drawn(request: Request) -> Response:
    warm_up.picture_drawn()
    return Response(status_code=204)


@asynccontextmanager
async def _lifespan(app: object) -> AsyncIterator[None]:
    tune_process()
    warm_up.while_the_browser_loads()
    with suppress(GamlaError):
        sweep()
    yield
    runner.stop_worker()


def _show_briefly(error: Exception) -> bool:
    """Faults, and errors in callbacks and fragments, which do not pass through the shell. Streamlit logs them."""
    if isinstance(error, GamlaError):
        show_error(error)
    else:
        with st.container(key="unexpected"):
            show_error(unexpected(error))
    return True

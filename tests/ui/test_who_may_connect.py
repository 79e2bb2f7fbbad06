"""The guard is called round a stand-in app: a real foreign request could make Streamlit look up an address."""

import asyncio
import tomllib

import pytest

from gamla_core.resources import APP_FOLDER
from gamla_core.ui.server import OwnPagesOnly


def gets_through(kind, **headers):
    reached = []

    async def app(scope, receive, send):
        reached.append(scope)

    async def ignore(*_):
        pass

    scope = {"type": kind, "headers": [(name.encode(), value.encode()) for name, value in headers.items()]}
    asyncio.run(OwnPagesOnly(app)(scope, ignore, ignore))
    return bool(reached)


@pytest.mark.parametrize("kind", ["http", "websocket"])
@pytest.mark.parametrize(
    ("headers", "welcome"),
    [
        ({"host": "127.0.0.1:8501"}, True),
        ({"host": "localhost:8501", "origin": "http://localhost:8501"}, True),
        ({"host": "other.invalid:8501", "origin": "http://other.invalid:8501"}, False),
        ({"host": "localhost:8501", "origin": "https://other.invalid"}, False),
        ({"host": "localhost:8501", "origin": "http://localhost:3000"}, False),
        ({"host": "localhost:8501", "origin": "null"}, False),
        ({"host": "[bad"}, False),
        ({}, False),
    ],
)
def test_only_the_apps_own_pages_get_through(kind, headers, welcome):
    assert gets_through(kind, **headers) == welcome


def test_streamlit_run_is_as_safe_as_the_command():
    settings = tomllib.loads((APP_FOLDER / ".streamlit" / "config.toml").read_text())
    assert settings["server"]["address"] == "127.0.0.1"
    assert settings["browser"]["gatherUsageStats"] is False

"""Large clouds reach the browser by a route of their own, so that a rerun of the page does not send them again."""

from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import streamlit as st
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from gamla_core.figures import Coloring
from gamla_core.figures.splats import Splats

ROUTE = "/cloud"

_MOST_POINTS = 1_000_000
# How much darker the light may make a point. A file's own colours have their shadows already.
_CONTRAST, _CONTRAST_ON_PHOTOS = 0.7, 0.35

_offered: WeakValueDictionary[str, Splats] = WeakValueDictionary()


def offer(splats: Splats, place: str) -> dict[str, Any]:
    """What the browser needs to fetch the cloud. It can until this tab shows another in the same `place`."""
    st.session_state[f"{place}/cloud"] = _offered.setdefault(splats.id, splats)
    shown = splats.color.legend() if isinstance(splats.color, Coloring) else {}
    return shown | {
        "address": f"{ROUTE}/{splats.id}",
        "points": splats.discs.id,
        "total": len(splats.discs.order),
        "among": splats.total or len(splats.discs.order),
        "morphs": splats.start is not None,
        "contrast": _CONTRAST_ON_PHOTOS if isinstance(splats.color, Coloring) and not shown else _CONTRAST,
    }


def serve(request: Request) -> Response:
    splats, asked = _offered.get(request.path_params["id"]), request.query_params
    if splats is None:
        return PlainTextResponse("This cloud is no longer shown.", 404)
    try:
        count = int(np.clip(int(asked["count"]), 1, min(_MOST_POINTS, len(splats.discs.order))))
        view = np.array(asked["view"].split(","), float).reshape(3, 4) if "view" in asked else None
    except (KeyError, ValueError):
        return PlainTextResponse("Ask for a count, and for a view of twelve numbers or none.", 400)
    return Response(splats.sample(count, view), media_type="application/octet-stream")

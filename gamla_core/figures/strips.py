"""Pictures as files."""

import base64
import io
from pathlib import Path

import numpy as np
from PIL import Image

from gamla_core.atomic import in_memory, replacing
from gamla_core.figures.plots import contact_sheet

STRIP_FORMATS = (".png", ".gif")

_LEAST_SIDE = 112
_FRAME_MILLISECONDS = 70


def write_strip(path: Path, *films: np.ndarray) -> None:
    """Films (K, H, W, C) as a PNG with a row each, or as a GIF that plays them side by side, there and back."""
    zoom = max(1, _LEAST_SIDE // max(films[0].shape[1:3]))
    large = np.stack(films).repeat(zoom, axis=2).repeat(zoom, axis=3)
    with replacing(path) as draft:
        if path.suffix.lower() == ".gif":
            first, *rest = (_image(contact_sheet(moment, len(films))) for moment in large.swapaxes(0, 1))
            frames = rest + rest[-2::-1]
            with in_memory(draft) as content:
                first.save(content, "GIF", save_all=True, append_images=frames, duration=_FRAME_MILLISECONDS, loop=0)
        else:
            _image(contact_sheet(np.concatenate(large), large.shape[1])).save(draft)


def thumbnail_address(picture: np.ndarray, side: int = 48) -> str:
    """A small PNG as a data: address."""
    image, stored = _image(picture), io.BytesIO()
    image.thumbnail((side, side))
    image.save(stored, "PNG")
    return f"data:image/png;base64,{base64.b64encode(stored.getvalue()).decode()}"


def _image(picture: np.ndarray) -> Image.Image:
    return Image.fromarray(picture[..., 0] if picture.shape[-1] == 1 else picture)

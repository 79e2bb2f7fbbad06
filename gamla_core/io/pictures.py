"""A ZIP of PNG or JPEG files, through Pillow: a row an image, named by its file and labelled by its folder."""

import math
import re
import zipfile
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image, ImageOps

from gamla_core.errors import InputError, counted
from gamla_core.io import limits
from gamla_core.io.table import Hints, Table

SUFFIXES = (".png", ".jpg", ".jpeg")
LITTER = r"(^|[/\\])(\.[^/\\]|__MACOSX|Thumbs\.db$|desktop\.ini$)|[/\\]$"  # and folders


def read(path: Path, hints: Hints) -> Table:
    with zipfile.ZipFile(path) as archive:
        limits.check_archive(archive)
        files = [name for name in archive.namelist() if not re.search(LITTER, name)]
        names = sorted((name for name in files if name.lower().endswith(SUFFIXES)), key=_natural_order)
        if not names:
            raise InputError("it holds no PNG or JPEG images. If it holds a scan or a table, unpack it first.")
        pictures = [_pixels(archive, names[0], len(names))]
        for name in names[1:]:
            pictures.append(_pixels(archive, name, len(names)))
            if (size := pictures[-1].shape[:2]) != (first := pictures[0].shape[:2]):
                raise InputError(
                    f"'{name}' is {size[1]} × {size[0]} pixels but '{names[0]}' is {first[1]} × {first[0]}. "
                    "Resize the images to one size."
                )
    channels = max(picture.shape[2] for picture in pictures)
    images = np.stack([np.broadcast_to(picture, (*picture.shape[:2], channels)) for picture in pictures])
    table = Table({"id": np.array(names, dtype=object)}, images=images[..., 0] if channels == 1 else images)
    # Some Windows programs store backslashes; a Windows path splits at both kinds.
    folders = [PureWindowsPath(name).parent.name for name in names]
    if len(set(folders)) > 1:
        table.columns["label"] = np.array(folders, dtype=object)
    if len(files) > len(names):
        table.notes.append(f"Skipped {counted(len(files) - len(names), 'file')} other than PNG and JPEG.")
    return table


def _natural_order(name: str) -> list[str | int]:
    """frame2 comes before frame10."""
    return [int(part) if part.isdecimal() else part.casefold() for part in re.split(r"(\d+)", name)]


def _pixels(archive: zipfile.ZipFile, name: str, count: int) -> np.ndarray:
    """(height, width, 1 or 3), from 0 to 255. Transparency is laid over white."""
    try:
        with archive.open(name) as file, Image.open(file, formats=("PNG", "JPEG")) as stored:
            limits.check_pixels(count, math.prod(stored.size))
            picture = ImageOps.exif_transpose(stored)
            if picture.mode.startswith("I"):
                return np.asarray(picture, dtype=np.float32)[..., None] / 257
            white = Image.new("RGBA", picture.size, "white")
            pixels = np.asarray(Image.alpha_composite(white, picture.convert("RGBA")))[..., :3]
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"'{name}' in it is damaged, far too large, or not really PNG or JPEG.") from error
    if (pixels == pixels[..., :1]).all():
        return pixels[..., :1].copy()
    limits.check_pixels(count, pixels.size)
    return pixels

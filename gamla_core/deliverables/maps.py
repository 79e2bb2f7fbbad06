"""A deviation map as a picture: PNG to look at, TIFF to measure in."""

import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from gamla_core.atomic import replacing
from gamla_core.deliverables.deviation import Deviation
from gamla_core.errors import InputError
from gamla_core.wording import length

MAP_FORMATS = (".png", ".tif", ".tiff")
MOST_MARKED = 10
_WIDTH = 1400
_MARGIN, _FOOTER = 24, 96
_PIXEL_SCALE, _TIE_POINT, _NO_DATA = 33550, 33922, 42113  # TIFF tags that GIS programs read

Stops = list[tuple[float, str]]


def color_stops(deviation: Deviation, tolerance: float) -> Stops:
    """Lengths and their colours: pale within the tolerance, and from there blue below and red above."""
    reach = max(float(np.nanpercentile(np.abs(deviation.raster.values), 99.95)), 1.5 * tolerance)
    below = [(-reach, "#0b3a7a"), (-tolerance, "#4d9be0"), (-tolerance, "#b9d6dc")]
    return [*below, (0.0, "#dfe8d8"), (tolerance, "#eadfae"), (tolerance, "#f2814d"), (reach, "#9e0f1f")]


def colors_of(values: np.ndarray, stops: Stops) -> np.ndarray:
    """(..., 3) uint8; white for NaN."""
    places, channels = [place for place, _ in stops], np.array([ImageColor.getrgb(color) for _, color in stops]).T
    mixed = np.stack([np.interp(values, places, channel) for channel in channels], axis=-1)
    return np.nan_to_num(mixed, nan=255).round().astype(np.uint8)


def write_map(path: str | os.PathLike[str], deviation: Deviation, tolerance: float | None = None) -> None:
    """The unrolled map, to scale. PNG has colours, a legend and the worst regions; TIFF has the values as float32."""
    suffix, raster = Path(path).suffix.lower(), deviation.raster
    if suffix not in MAP_FORMATS:
        raise InputError(f"{Path(path).name}: a map is written as .png or .tif.")
    with replacing(path) as draft:
        if suffix == ".png":
            _picture(deviation, deviation.tolerance(tolerance)).save(draft)
            return
        left, top = raster.origin + [0, len(raster.values) * raster.pixel]
        tags = {_PIXEL_SCALE: (raster.pixel, raster.pixel, 0.0), _TIE_POINT: (0.0, 0.0, 0.0, left, top, 0.0)}
        Image.fromarray(raster.values[::-1].astype(np.float32)).save(draft, tiffinfo=tags | {_NO_DATA: "nan"})


def _picture(deviation: Deviation, tolerance: float) -> Image.Image:
    raster, stops = deviation.raster, color_stops(deviation, tolerance)
    unit = (deviation.scan.unit or "").replace("µ", "u")  # the built-in font has no µ
    zoom = max(_WIDTH // max(raster.values.shape), 1)
    colors = colors_of(raster.values[::-1], stops).repeat(zoom, axis=0).repeat(zoom, axis=1)
    height, width = colors.shape[:2]
    picture = Image.new("RGB", (max(width, 760) + 2 * _MARGIN, height + 2 * _MARGIN + _FOOTER), "white")
    picture.paste(Image.fromarray(colors), (_MARGIN, _MARGIN))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(16)
    for region in deviation.regions(tolerance).head(MOST_MARKED).itertuples():
        across, up = (np.array([region.z1, region.z2]) - raster.origin) / raster.pixel * zoom
        place = _MARGIN + across + 14, _MARGIN + height - up - 14
        pen.text(place, str(region.region), "black", font, "mm", stroke_width=2, stroke_fill="white")

    top, reach = height + 2 * _MARGIN, stops[-1][0]
    picture.paste(Image.fromarray(colors_of(np.tile(np.linspace(-reach, reach, 400), (16, 1)), stops)), (64, top))
    for value in (-reach, 0, reach):
        pen.text((264 + 200 * value / reach, top + 20), length(value, unit), "black", font, "ma")
    bar = float(f"{200 * raster.pixel / zoom:.1g}")
    pen.rectangle((540, top + 5, 540 + round(bar / raster.pixel * zoom) - 1, top + 10), "black")
    pen.text((540, top + 20), length(bar, unit), "black", font)
    caption = f"Pale is within {length(tolerance, unit)}. One pixel is {raster.pixel / zoom:.6g} {unit}".strip()
    pen.text((_MARGIN, top + 56), f"{caption}.", "black", font)
    return picture

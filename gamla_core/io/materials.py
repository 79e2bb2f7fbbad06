"""The files that go with a textured OBJ: its MTL and its pictures, beside it or with it in a ZIP."""

import re
import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path

from PIL import Image

from gamla_core.atomic import replacing
from gamla_core.dataset import listing
from gamla_core.io import obj
from gamla_core.shape import Shape


def write_beside(path: Path, shape: Shape) -> list[str]:
    """No file is replaced until all are written."""
    assert shape.texture is not None
    # In OBJ and MTL a space ends a file's name, # begins a comment, and - an option.
    stem = re.sub(r"[^\w.-]+", "_", path.stem).strip("_.-") or "mesh"
    maps = {"map_Kd": ("color", shape.texture.color), "map_Bump": ("normal", shape.texture.normal)}
    pictures = {key: (f"{stem}_{name}.png", pixels) for key, (name, pixels) in maps.items() if pixels is not None}
    lines = [f"newmtl {obj.MATERIAL}", "Kd 1 1 1", "Ks 0 0 0", "illum 1"]
    lines += [f"{key} {name}" for key, (name, _) in pictures.items()]
    with ExitStack() as files:
        obj.write(files.enter_context(replacing(path)), shape, f"{stem}.mtl")
        files.enter_context(replacing(path.with_name(f"{stem}.mtl"))).write_text("\n".join(lines) + "\n", "utf-8")
        for name, pixels in pictures.values():
            Image.fromarray(pixels).save(files.enter_context(replacing(path.with_name(name))))
    return [
        f"Its texture is in {listing([f'{stem}.mtl', *(name for name, _ in pictures.values())])}: keep them with it."
    ]


def write_zip(path: Path, shape: Shape) -> list[str]:
    with replacing(path) as draft, tempfile.TemporaryDirectory() as folder:
        write_beside(Path(folder) / f"{path.stem}.obj", shape)
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted(Path(folder).iterdir()):
                archive.write(file, file.name)
    return []

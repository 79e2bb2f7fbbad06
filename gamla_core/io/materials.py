"""The files that go with a textured OBJ: its MTL and its pictures, beside it or with it in a ZIP."""

import re
import tempfile
import zipfile
from pathlib import Path

from PIL import Image

from gamla_core.atomic import replacing, replacing_together
from gamla_core.dataset import listing
from gamla_core.io import obj
from gamla_core.shape import Shape


def write_beside(path: Path, shape: Shape) -> list[str]:
    """No file is replaced until all are written."""
    assert shape.texture is not None
    # In OBJ and MTL a space ends a file's name, # begins a comment, and - an option.
    stem = re.sub(r"[^\w.-]+", "_", path.stem).strip("_.-") or "mesh"
    color, normal = f"{stem}_color.png", f"{stem}_normal.png"
    pictures = {normal: shape.texture.normal}
    # Some programs look for a normal map under the one keyword, and some under the other.
    lines = [f"newmtl {obj.MATERIAL}", "Kd 1 1 1", "Ks 0 0 0", "illum 1", f"norm {normal}", f"map_Bump {normal}"]
    if shape.texture.color is not None:
        pictures[color] = shape.texture.color
        lines.append(f"map_Kd {color}")
    beside = [path.with_name(name) for name in (f"{stem}.mtl", *pictures)]
    with replacing_together(path, *beside) as (mesh, material, *drafts):
        obj.write(mesh, shape, f"{stem}.mtl")
        material.write_text("\n".join(lines) + "\n", "utf-8")
        for draft, pixels in zip(drafts, pictures.values(), strict=True):
            Image.fromarray(pixels).save(draft)
    return [f"Its texture is in {listing([f'{stem}.mtl', *sorted(pictures)])}: keep them with it."]


def write_zip(path: Path, shape: Shape) -> list[str]:
    with replacing(path) as draft, tempfile.TemporaryDirectory() as folder:
        write_beside(Path(folder) / f"{path.stem}.obj", shape)
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted(Path(folder).iterdir()):
                archive.write(file, file.name)
    return []

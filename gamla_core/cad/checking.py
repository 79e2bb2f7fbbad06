"""Faces that are valid once OpenCASCADE has read their file back. Those that it rejects are divided and tried again."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gamla_core.cad.building import Builder
from gamla_core.cad.elements import Body, Face
from gamla_core.cad.step import step_text
from gamla_core.errors import GamlaError
from gamla_core.geometry.primitives.source import SourceMesh
from gamla_core.io.opencascade import Kernel, KernelError
from gamla_core.meshes.locate import winding_search
from gamla_core.meshes.measures import area_vectors, dot
from gamla_core.meshes.topology import groups
from gamla_core.progress import OnStep, Step

_MOST_ROUNDS, _MOST_CRASHES = 24, 2
# A face is trimmed on the wrong side if its area is off by this share, and by this many tolerances squared.
_AREA_MISS, _LEAST_AREA_MISS = 0.5, 1_000


class Checked(NamedTuple):
    faces: list[Face]
    bodies: list[Body]
    text: str


def checked_file(builder: Builder, kernel: Kernel, scale: float, centre: np.ndarray, on_step: OnStep) -> Checked:
    """The faces and their file, at `scale` x + `centre` millimetres."""
    crashes = 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "part.step"
        for attempt in range(_MOST_ROUNDS):
            on_step(Step("Fitting faces" if not attempt else "Dividing faces that failed", 1 - 0.7 / 2**attempt))
            made = builder.faces()
            if not (failed := {number for number, face in enumerate(made) if face is None}):
                faces, bodies = [face for face in made if face], _bodies(builder.mesh, builder.labels)
                text = step_text(faces, bodies, builder.target.radius, scale, centre, builder.target.manifold.crs or "")
                path.write_text(text, "ascii")
                try:
                    failed = _rejected(kernel, path, faces, bodies, scale, builder.target.tolerance)
                except KernelError:
                    if (crashes := crashes + 1) == _MOST_CRASHES:
                        raise
                    failed = set(range(len(faces)))
                if not failed:
                    return Checked(faces, bodies, text)
            builder.divide(failed)
    raise GamlaError("No valid CAD model could be made of this surface: try another tolerance, or export a mesh.")


def _rejected(
    kernel: Kernel, path: Path, faces: list[Face], bodies: list[Body], scale: float, tolerance: float
) -> set[int]:
    read = kernel.ask("check", path=str(path))
    by_name = {face["name"]: face for face in read["faces"]}
    rejected = set()
    for number, face in enumerate(faces):
        seen = by_name.get(str(number))
        miss = abs(seen["area"] / scale**2 - face.area) if seen and seen["area"] is not None else 0
        if not seen or not seen["is_valid"] or miss > _AREA_MISS * face.area + _LEAST_AREA_MISS * tolerance**2:
            rejected.add(number)
    solids = [body for body in bodies if body.is_solid]
    if rejected or (read["is_valid"] and read["solids"] == len(solids)):
        return rejected
    # A face that the reader has turned over fits none of its neighbours, and each of them misses only it.
    shares = {at: by_name[str(at)]["unjoined"] for body in solids for shell in body.shells for at in shell}
    worst = max(shares.values(), default=0)
    return {at for at, share in shares.items() if share == worst} if worst else set(range(len(faces)))


def _bodies(mesh: SourceMesh, labels: np.ndarray) -> list[Body]:
    """A closed shell that is wound inwards is a cavity of the smallest solid round it."""
    topology = mesh.topology
    shells = groups(np.arange(len(labels)), topology.components)
    is_open = np.bincount(topology.components[topology.open_sides // 3], minlength=len(shells)) > 0
    volumes = np.bincount(topology.components, dot(mesh.centres, area_vectors(mesh.vertices, mesh.faces))) * ~is_open
    bodies = {at: Body([np.unique(labels[own]).tolist()], not is_open[at]) for at, own in enumerate(shells)}
    cavities = np.flatnonzero(volumes < 0)
    for solid in sorted(np.flatnonzero(volumes > 0).tolist(), key=lambda at: volumes[at]):
        if len(cavities):
            probes = mesh.centres[[shells[at][0] for at in cavities]]
            is_inside = winding_search(mesh.vertices, mesh.faces[shells[solid]])(probes) > 0.5
            bodies[solid].shells.extend(bodies.pop(at).shells[0] for at in cavities[is_inside])
            cavities = cavities[~is_inside]
    return list(bodies.values())

"""A surface's analytic regions as a table."""

import numpy as np
import pandas as pd

from gamla_core.geometry.applicability import require
from gamla_core.geometry.primitives.fitting import centred
from gamla_core.geometry.primitives.partition import side_of
from gamla_core.geometry.primitives.segmentation import segment
from gamla_core.geometry.primitives.source import SourceMesh, tolerance_of
from gamla_core.geometry.primitives.surfaces import Cone, Plane, Sphere, Torus
from gamla_core.model.manifold import Manifold

_COLUMNS = ["kind", "area", "point", "axis", "radius", "tube_radius", "half_angle", "concave", "form_error"]


def primitives_table(manifold: Manifold, tolerance: float | None) -> pd.DataFrame:
    """One row a region, the largest first, in the user's frame."""
    require(manifold, "primitives")
    mesh, frame, rows = SourceMesh.of(manifold), manifold.frame, []
    for members, primitive in segment(mesh, tolerance_of(manifold, mesh, tolerance)):
        if primitive is None:
            continue
        points, is_inward = mesh.vertices[np.unique(mesh.faces[members])], side_of(primitive, mesh, members) < 0
        own = centred(primitive, points).scaled(frame.scale, frame.centre)
        if isinstance(own, Plane | Cone):
            axis = -own.axis if isinstance(own, Plane) and is_inward else own.axis
        else:
            axis = own.axis * (np.nan if isinstance(own, Sphere) else np.sign(own.axis[np.abs(own.axis).argmax()]))
        rows.append(
            (
                own.kind,
                mesh.areas[members].sum() * frame.scale**2,
                own.point,
                axis,
                own.radius,
                own.tube_radius if isinstance(own, Torus) else np.nan,
                np.degrees(own.half_angle) if isinstance(own, Cone) else np.nan,
                is_inward and not isinstance(own, Plane),
                np.ptp(primitive.distance(points)) * frame.scale,
            )
        )
    return pd.DataFrame(rows, columns=_COLUMNS).sort_values("area", ascending=False, ignore_index=True)


def in_columns(table: pd.DataFrame) -> pd.DataFrame:
    """With a column for each coordinate of `point` and `axis`, as a file needs."""
    vectors = {name: np.reshape(list(table[name]), (-1, 3)) for name in ("point", "axis")}
    columns = {f"{name}_{letter}": own[:, at] for name, own in vectors.items() for at, letter in enumerate("xyz")}
    return table.drop(columns=list(vectors)).assign(**columns)

"""Which questions make sense for which model. Pages, commands and methods all ask here."""

from gamla_core.errors import NotApplicableError
from gamla_core.manifold import Manifold
from gamla_core.skeleton import Skeleton

_ON_SURFACES = {
    "quads": "A quad mesh",
    "flat pattern": "A flat pattern",
    "deviation": "A deviation map",
    "levels": "A level set",
    "normals": "A normal",
    "curvature": "Curvature",
    "surface": "This view",
}


def why_not(manifold: Manifold, view: str) -> str | None:
    """A sentence on why `view` does not apply to this model, or None if it does."""
    if manifold.skeleton is None or (manifold.dim, manifold.ambient_dim) != (2, 3):
        return (
            f"{_ON_SURFACES[view]} needs a surface in three dimensions; "
            f"this model has dimension {manifold.dim} in {manifold.ambient_dim}."
        )
    return None


def require(manifold: Manifold, view: str) -> Skeleton:
    """The model's skeleton, if `view` applies."""
    if reason := why_not(manifold, view):
        raise NotApplicableError(reason)
    assert manifold.skeleton is not None
    return manifold.skeleton

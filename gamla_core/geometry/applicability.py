"""Which questions make sense for which model. Pages, commands and methods all ask here."""

from gamla_core.errors import NotApplicableError
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.manifold import Manifold

_ON_SURFACES = {
    "quads": "A quad mesh",
    "cad": "A CAD model",
    "primitives": "A list of primitives",
    "flat pattern": "A flat pattern",
    "deviation": "A deviation map",
    "levels": "A level set",
    "alignment": "Aligning",
    "section": "A section",
    "quantities": "An area or a volume",
    "compact formula": "A compact formula",
    "pieces": "A list of pieces",
    "surface": "This view",
}


def why_not(manifold: Manifold, view: str) -> str | None:
    """A sentence on why `view` does not apply to this model, or None if it does."""
    has = f"this model has dimension {manifold.dim} in {manifold.ambient_dim}"
    if view == "curve":
        return None if manifold.kind == "curve" else f"This view needs a curve; {has}{_unless_solved(manifold, 1)}."
    if view == "normals":
        has_one = manifold.kind == "curve" or manifold.ambient_dim == manifold.dim + 1
        return None if has_one else f"A normal needs a curve, or one dimension fewer than there are columns; {has}."
    if view == "curvature":
        return (
            None if manifold.kind == "curve" or manifold.dim == 2 else f"Curvature needs a curve or a surface; {has}."
        )
    if manifold.kind == "surface":
        return None
    unsolved = _unless_solved(manifold, 2) if manifold.ambient_dim == 3 else ""
    return f"{_ON_SURFACES[view]} needs a surface in three dimensions; {has}{unsolved}."


def check(manifold: Manifold, view: str) -> None:
    if reason := why_not(manifold, view):
        raise NotApplicableError(reason)


def require(manifold: Manifold, view: str) -> ControlMesh:
    """The model's control mesh, if `view` applies."""
    check(manifold, view)
    assert manifold.control_mesh is not None
    return manifold.control_mesh


def _unless_solved(manifold: Manifold, dim: int) -> str:
    return ", but was fitted as a table, as its rows are few or trace no clear shape" if manifold.dim == dim else ""

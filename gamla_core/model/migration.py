"""Model files of format 1, rewritten as they are read so that they give the results that they gave."""

from typing import Any

_TYPES = {
    "Skeleton": "control mesh",
    "Crowd": "inliers",
    "SplineAtlas": "spline atlas",
    "CurveChart": "curve chart",
    "NormalOffsets": "normal offsets",
    "AddedNodes": "added nodes",
}
_FIELDS = {
    "Manifold": {"skeleton": "control_mesh"},
    "SplineAtlas": {"skeleton": "control_mesh"},
    "CurveChart": {"skeleton": "control_mesh"},
    "Baseline": {"crowd": "inliers"},
    "Crowd": {"usual_miss": "usual_residual"},
    "Patches": {"sided": "orientable"},
}
# The constants that format 1 left to the code.
_KERNEL = {
    "nodes": [-0.75, -0.375, 0.0, 0.375, 0.75],
    "unit_width": 0.5625,
    "blended": 5,
    "blend_width": 0.38,
    "sheet_width": 0.2,
    "sheet_limit": 6.0,
}
_ADDED: dict[str, dict[str, Any]] = {
    "Patches": {"kernel": {"kind": "kernel", "key": "kernel", "fields": _KERNEL}},
    "Autoencoder": {"damping": 0.1},
}


def from_format_1(node: dict[str, Any]) -> dict[str, Any]:
    """One JSON object of a file's tree, whose children are already rewritten."""
    if "kind" not in node or "fields" not in node:
        return node
    kind = node["kind"]
    fields = {_FIELDS.get(kind, {}).get(name, name): value for name, value in node["fields"].items()}
    if kind == "Report":
        fields |= {"inlier_rms": fields["rms"], "inlier_p95": fields["p95"]}
    if kind == "Manifold":
        fields["kind"] = "descended" if fields["control_mesh"] is None else "curve" if fields["dim"] == 1 else "surface"
    return node | {"kind": _TYPES.get(kind, kind.lower()), "fields": fields | _ADDED.get(kind, {})}

"""Principal flows, sub-manifolds and boundaries, on the sphere and in flat space."""

from gamla_core.flows.boundary import Boundary, principal_boundary
from gamla_core.flows.curves import Curve, Traced
from gamla_core.flows.files import CURVE_FORMATS, read_points, write_curves
from gamla_core.flows.inputs import locate
from gamla_core.flows.sample import synthetic_bands
from gamla_core.flows.spaces import from_degrees, to_degrees
from gamla_core.flows.tracing import Flow, principal_flow, principal_submanifold

__all__ = [
    "CURVE_FORMATS",
    "Boundary",
    "Curve",
    "Flow",
    "Traced",
    "from_degrees",
    "locate",
    "principal_boundary",
    "principal_flow",
    "principal_submanifold",
    "read_points",
    "synthetic_bands",
    "to_degrees",
    "write_curves",
]

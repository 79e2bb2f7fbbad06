"""The principal boundary between two classes (Yao and Zhang), in a greedy form, and its classifier."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from gamla_core.dataset import Dataset, listing
from gamla_core.errors import InputError
from gamla_core.flows.curves import Curve, Traced
from gamla_core.flows.inputs import locate, locate_like
from gamla_core.flows.tracing import Flow, both_ways, principal_flow, skipped_rows
from gamla_core.meshes.measures import length, unit
from gamla_core.numerics.threads import one_blas_thread

_PIECES = 20


class _Side:
    """A class's flow, divided finely so that its nearest vertex can stand for its nearest point."""

    def __init__(self, flow: Flow) -> None:
        self.space, ends = flow.space, flow.points
        places = np.arange((len(ends) - 1) * _PIECES + 1) / _PIECES
        segment = np.minimum(places.astype(int), len(ends) - 2)
        strides = self.space.log(ends[:-1], ends[1:])[segment]
        self.points = self.space.exp(ends[segment], strides * (places - segment)[:, None])
        self.tangents = unit(strides)
        self.spread = np.interp(places, np.arange(len(ends)), flow.spread)
        self.is_end = np.isin(places, places[[0, -1]]) & (not flow.curves[0].closed)
        self.tree = KDTree(self.points)

    def margin(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Distance to the flow less its spread there, and the nearest vertex."""
        nearest = self.tree.query(points)[1]
        return length(self.space.log(points, self.points[nearest])) - self.spread[nearest], nearest


@dataclass(frozen=True, eq=False)
class Boundary(Traced):
    """`curves` are the boundary and then each class's flow. accuracy: the share of the given rows classed right."""

    classes: np.ndarray
    flows: tuple[Flow, Flow]
    accuracy: float

    @property
    def points(self) -> np.ndarray:
        return self.curves[0].points

    def summary(self) -> dict[str, str]:
        own = Traced(self.curves[:1], self.scale, self.names, (), unit=self.unit).summary()
        return own | {"Accuracy on these points": f"{self.accuracy:.1%}"}

    def classify(self, data: Dataset) -> Dataset:
        """The rows with their `predicted` class and their `margin`, which is `decision_function`."""
        return data.with_results(
            {"predicted": self.predict(data), "margin": self.decision_function(data)}, scale=self.scale
        )

    def decision_function(self, points: Any) -> np.ndarray:
        """(N,) the first class's margin less the second's: positive for `classes[1]`, NaN for a missing row."""
        return _lean(self.flows, locate_like(points, self.space, self.names, self.unit))

    def predict(self, points: Any) -> np.ndarray:
        """(N,) the class with the smaller margin. If a row has a missing value, it gets None."""
        lean = self.decision_function(points)
        chosen = self.classes[(lean > 0).astype(int)]
        if np.isnan(lean).any():
            chosen = chosen.astype(object)
            chosen[np.isnan(lean)] = None
        return chosen


@one_blas_thread()
def principal_boundary(points: Any, labels: Any, scale: float | None = None, *, space: str = "auto") -> Boundary:
    """The curve of equal margin between the principal flows of two classes. Rows without a label are left out."""
    data = locate(points, space)
    if np.shape(labels) != (len(data.points),):
        raise InputError(f"Expected one label for each of the {len(data.points):,} rows; found {np.size(labels):,}.")
    codes, classes = pd.factorize(pd.Series(labels).replace("", None), sort=True)
    if len(classes) != 2:
        raise InputError(f"A boundary needs exactly two classes; found {len(classes):,} ({listing(classes, most=5)}).")

    def flow_of(code: int, scale: float | None) -> Flow:
        try:
            own = data.valid & (codes == code)
            flow = principal_flow(replace(data, points=data.points[own], source=data.source.take(own)), scale)
        except InputError as error:
            raise InputError(f"Class '{classes[code]}': {error}") from error
        if len(flow.points) < 2:
            raise InputError(f"Class '{classes[code]}' has no direction at scale {flow.scale:.3g}. Try another scale.")
        return flow

    # Spreads are comparable only at a common scale.
    scale = max(flow_of(code, None).scale for code in (0, 1)) if scale is None else scale
    flows = flow_of(0, scale), flow_of(1, scale)
    path = _trace(flows)
    lean = _lean(flows, data.points)
    scored = (codes >= 0) & data.valid
    notes = [
        *skipped_rows(data),
        *(f"Class '{classes[code]}': {note}" for code in (0, 1) for note in flows[code].notes),
    ]
    if len(path) < 2:
        notes.append("The flows do not run side by side, so no boundary curve is drawn. The classifier still applies.")
    named = (replace(flow.curves[0], name=f"flow of {name}") for flow, name in zip(flows, classes, strict=True))
    accuracy = float(np.mean((lean[scored] > 0) == codes[scored]))
    curves = (Curve("boundary", path, data.space), *named)
    return Boundary(curves, scale, data.names, tuple(notes), np.asarray(classes), flows, accuracy, **data.frame)


def _lean(flows: tuple[Flow, Flow], points: np.ndarray) -> np.ndarray:
    valid = np.isfinite(points).all(axis=1)
    lean = np.full(len(points), np.nan)
    lean[valid] = np.subtract(*(_Side(flow).margin(points[valid])[0] for flow in flows))
    return lean


def _trace(flows: tuple[Flow, Flow]) -> np.ndarray:
    sides = first, second = _Side(flows[0]), _Side(flows[1])
    space = first.space
    step = min(flow.curves[0].length / (len(flow.points) - 1) for flow in flows)
    # Start between the closest pair of points at which the two bands are clear of each other.
    margins, facing = second.margin(first.points)
    clearance = margins - first.spread
    pair = np.where(clearance > step, clearance, np.inf).argmin() if clearance.max() > step else clearance.argmax()
    middle = space.exp(first.points[pair], space.log(first.points[pair], second.points[facing[pair]]) / 2)
    origin = _balanced(sides, middle, step)
    if origin is None:
        return middle[None]
    heading = space.transport(first.tangents[pair], first.points[pair], origin)
    gaps = margins + second.spread[facing]

    def advance(at: np.ndarray, headings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        reached = _next(sides, step, gaps, at[0], headings[0])
        ahead = at * np.nan if reached is None else reached[None]
        return ahead, unit(space.transport(space.log(at, ahead), at, ahead))

    return both_ways(space, advance, origin, heading, step)


def _slope(sides: tuple[_Side, _Side], at: np.ndarray) -> tuple[float, np.ndarray, list[np.ndarray]]:
    """The difference of the margins, its gradient, and the nearest vertex of each flow."""
    margins, nearest = zip(*(side.margin(at) for side in sides), strict=True)
    toward = [unit(side.space.log(at, side.points[index])) for side, index in zip(sides, nearest, strict=True)]
    return float(margins[0] - margins[1]), toward[1] - toward[0], list(nearest)


def _balanced(sides: tuple[_Side, _Side], at: np.ndarray, step: float) -> np.ndarray | None:
    """The nearby point of equal margins, by Newton's method."""
    for _ in range(30):
        lean, gradient, _ = _slope(sides, at)
        if abs(lean) < 1e-3 * step:
            return at
        if length(gradient) < 0.1:
            return None
        at = sides[0].space.exp(at, -lean * gradient / (gradient @ gradient))
    return at if abs(lean) < step / 2 else None


def _next(
    sides: tuple[_Side, _Side], step: float, gaps: np.ndarray, at: np.ndarray, heading: np.ndarray
) -> np.ndarray | None:
    """`gaps` are the distances between the flows, which bound how far from them the boundary is followed."""
    space = sides[0].space
    _, gradient, nearest = _slope(sides, at)
    tangents = np.array(
        [space.transport(side.tangents[i], side.points[i], at) for side, i in zip(sides, nearest, strict=True)]
    )
    # Past its end a flow has no say in the direction.
    say = np.array([0.01 if side.is_end[i] else 1 for side, i in zip(sides, nearest, strict=True)])
    across = unit(gradient)
    tangents -= np.outer(tangents @ across, across)
    onward = unit((say * np.where(tangents @ heading < 0, -1, 1)) @ tangents)
    reached = _balanced(sides, space.exp(at, step * onward), step)
    if reached is None or not step / 10 < length(reached - at) < 5 * step:
        return None
    margins, indices = zip(*(side.margin(reached) for side in sides), strict=True)
    ends = [side.is_end[index] for side, index in zip(sides, indices, strict=True)]
    if all(ends) or margins[0] > (np.median(gaps) if any(ends) else gaps.max()):
        return None
    return reached

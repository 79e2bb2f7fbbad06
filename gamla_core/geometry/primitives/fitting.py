"""Least-squares primitives, by Levenberg-Marquardt on the true distances.

The first guess of an axis is the line that the normals come closest to meeting (Pottmann and Randrup, 1998).
All but `fit_primitive` take batches: points (B, N, 3) of about unit size, and weights (B, N).
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.errors import InputError
from gamla_core.geometry.primitives.surfaces import KINDS, Cone, Cylinder, Plane, Primitive, Sphere, Torus
from gamla_core.meshes.measures import dot, length, tangential, unit

_GUESSED_FROM, _REFINED_ON = 2_000, 50_000
_NEIGHBOURS = 20
_ROBUST_ROUNDS = 6
# Tukey's biweight, at 4.685 standard deviations; one is 1.4826 median absolute residuals.
_OUTLYING = 4.685 * 1.4826
_SETTLED = 0.01


def fit_primitive(kind: str, points: np.ndarray, normals: np.ndarray | None = None) -> Primitive:
    """The `kind` of primitive nearest to (N, 3) finite points, of which a minority may be outliers.

    `normals` need no consistent side, and serve the first guess only. Without them, neighbours give them.
    """
    if len(points) < KINDS[kind].freedoms:
        raise InputError(f"A {kind} needs at least {KINDS[kind].freedoms} points; there are {len(points)}.")
    chosen = np.random.default_rng(0).permutation(len(points))[:_REFINED_ON]
    centre = np.median(points, axis=0)
    scale = float(np.median(length(points - centre))) or 1.0
    local = (points[chosen] - centre) / scale
    few = local[:_GUESSED_FROM]
    if normals is None:
        near = few[cKDTree(few).query(few, min(_NEIGHBOURS, len(few)))[1]]
        directions = _least_spread(near - near.mean(axis=1, keepdims=True), np.ones(near.shape[:2]))
    else:
        directions = normals[chosen[:_GUESSED_FROM]]
    tries = [
        _reweighted(guess, few[None])
        for guess in guesses(KINDS[kind], few[None], directions[None], np.ones((1, len(few))))
    ]
    best = min(tries, key=lambda each: np.median(np.abs(each.distance(few[None]))))
    return centred(_reweighted(best, local[None])[0], local).scaled(scale, centre)


def _reweighted(primitive: Primitive, points: np.ndarray) -> Primitive:
    for _ in range(_ROBUST_ROUNDS):
        residuals = np.abs(primitive.distance(points))
        weights = np.square(1 - np.square(np.minimum(residuals / (_OUTLYING * np.median(residuals) + 1e-12), 1)))
        primitive = refined(primitive, points, weights, steps=10)
    return primitive


def centred(primitive: Primitive, points: np.ndarray) -> Primitive:
    """The same surface, with `point` amid the (N, 3) `points` where it is free, and a cone widening along its axis."""
    middle, axis = points.mean(axis=0), primitive.axis
    if isinstance(primitive, Plane):
        return replace(primitive, point=primitive.project(middle[None])[0])
    if not isinstance(primitive, Cylinder | Cone):
        return primitive
    rise = (middle - primitive.point) @ axis
    if isinstance(primitive, Cylinder):
        return replace(primitive, point=primitive.point + rise * axis)
    slope = np.tan(primitive.half_angle)
    sizes = np.array([primitive.radius + rise * slope, np.arctan(abs(slope))])
    return Cone(primitive.point + rise * axis, np.copysign(1, slope) * axis, sizes)


def guesses(kind: type[Primitive], points: np.ndarray, normals: np.ndarray, weights: np.ndarray) -> list[Primitive]:
    """Closed-form starts for `refined`. Where the axis can be mistaken there are several."""
    weights = weights / weights.sum(axis=1, keepdims=True)
    middle = _mean(points, weights)
    offsets = points - middle[:, None]
    if kind is Plane:
        return [Plane(middle, _least_spread(offsets, weights), middle[:, :0])]
    if kind is Sphere:
        centre, radius = _round_fit(offsets, weights)
        return [Sphere(middle + centre, np.broadcast_to([0.0, 0.0, 1.0], middle.shape), radius)]
    if kind is Cylinder:
        axis = _least_spread(normals, weights)
        centre, radius = _round_fit(tangential(offsets, axis[:, None]), weights)
        return [Cylinder(middle + centre, axis, radius)]
    # A normal meets the axis through p along a if a . (x × n) + (p × a) . n = 0, which is linear in a and in p × a.
    moments = np.cross(offsets, normals)
    coupling = _regression(normals, moments, weights)
    left_over = moments - normals @ coupling
    best, second = np.linalg.eigh((left_over.mT * weights[:, None]) @ left_over)[1].transpose(2, 0, 1)[:2]
    # A narrow ring's normals all meet in one point, but they keep one angle to the axis.
    steady = _least_spread(normals - _mean(normals, weights)[:, None], weights)
    starts: list[Primitive] = []
    for axis in (best, steady) if kind is Cone else (best, second, steady):
        moment = _regression(tangential(normals, axis[:, None]), -moments @ axis[..., None], weights)[..., 0]
        foot = np.cross(axis, moment)
        outward = tangential(offsets - foot[:, None], axis[:, None])
        profile = np.stack([length(outward), dot(offsets, axis[:, None])], axis=2)
        if kind is Cone:
            across = np.stack([dot(normals, unit(outward)), dot(normals, axis[:, None])], axis=2)
            by_r, by_h = np.linalg.eigh((across.mT * weights[:, None]) @ across)[1][..., 1].T
            angle = np.arctan2(-by_h * np.sign(by_r), np.abs(by_r))
            starts.append(Cone(middle + foot, axis, np.c_[_mean(profile, weights)[:, 0], angle]))
        else:
            centre, radius = _round_fit(profile, weights)
            starts.append(Torus(middle + foot + centre[:, 1:] * axis, axis, np.c_[centre[:, 0], radius]))
    return starts


def refined(primitive: Primitive, points: np.ndarray, weights: np.ndarray, steps: int) -> Primitive:
    """Each member of the batch stops when a step gains next to nothing. Damping holds what a kind leaves free."""
    best = type(primitive)(primitive.point.copy(), primitive.axis.copy(), primitive.sizes.copy())
    active, roots, damping = np.arange(len(points)), np.sqrt(weights), np.full(len(points), 1e-9)
    for _ in range(steps):
        current, own, root = best[active], points[active], roots[active]
        distances, normals, by_sizes = current.linearize(own)
        offsets, normals, axis = current.offsets(own), normals.mT, current.axis[:, None]
        jacobian = np.empty((len(own), 6 + len(by_sizes), own.shape[1]))
        jacobian[:, :3], jacobian[:, 3:6] = -normals, (axis @ normals) * offsets - (axis @ offsets) * normals
        for row, by_size in enumerate(by_sizes, 6):
            jacobian[:, row] = by_size
        jacobian *= root[:, None]
        residuals, gram = distances * root, jacobian @ jacobian.mT
        ridge = (damping[active] * np.trace(gram, axis1=1, axis2=2) + 1e-300)[:, None, None] * np.eye(gram.shape[1])
        step = -np.linalg.solve(gram + ridge, jacobian @ residuals[..., None])
        axis = unit(current.axis + step[:, 3:6, 0])
        tried = type(best)(current.point + step[:, :3, 0], axis, current.sizes + step[:, 6:, 0])
        before, after = np.square(residuals).sum(axis=1), np.square(tried.distance(own) * root).sum(axis=1)
        better = after < before
        moved = active[better]
        best.point[moved], best.axis[moved], best.sizes[moved] = tried.point[better], axis[better], tried.sizes[better]
        damping[active] = np.maximum(damping[active] * np.where(better, 0.1, 100), 1e-14)
        active = active[(np.abs(before - after) > _SETTLED * before) & (before > 1e-24)]
        if not len(active):
            break
    return best


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (weights[:, None] @ values)[:, 0]


def _least_spread(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.linalg.eigh((vectors.mT * weights[:, None]) @ vectors)[1][..., 0]


def _regression(features: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted least squares; what the features leave open stays zero."""
    weighted = features.mT * weights[:, None]
    gram = weighted @ features
    ridge = (1e-12 * np.trace(gram, axis1=1, axis2=2) + 1e-100)[:, None, None] * np.eye(gram.shape[1])
    return np.linalg.solve(gram + ridge, weighted @ targets)


def _round_fit(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centres and (B, 1) radii of circles or spheres, by Kåsa's algebraic fit."""
    middle = _mean(points, weights)
    offsets = points - middle[:, None]
    centre = _regression(offsets, dot(offsets, offsets)[..., None], weights)[..., 0] / 2
    return middle + centre, _mean(length(offsets - centre[:, None])[..., None], weights)

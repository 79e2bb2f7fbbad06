"""The text of an exported model. It repeats the networks in NumPy alone, and tests hold the two together."""

import base64
import io
import json
from typing import Any

import numpy as np

_STORED = ""
_ARRAYS = dict(np.load(io.BytesIO(base64.b85decode(_STORED)))) if _STORED else {}
_MODEL: Any = (
    json.loads(_ARRAYS["tree"].tobytes(), object_hook=lambda node: _ARRAYS.get(node.get("array"), node))
    if _STORED
    else {}
)


def encode(points: np.ndarray) -> np.ndarray:
    """G(x): (N, n) -> (N, m) chart coordinates."""
    return _encode(_MODEL["chart"], _feet(_entered(points))) * _MODEL["scale"]


def decode(coordinates: np.ndarray) -> np.ndarray:
    """(N, m) -> (N, n): back onto the manifold."""
    points, tangents = _jet(_MODEL["chart"], np.atleast_2d(coordinates) / _MODEL["scale"])
    if _MODEL["on_equation"]:
        across = np.cross(tangents[:, 0], tangents[:, 1])
        for _ in range(6):
            value, slope = _linearize(points)
            points = points - across * (value / (slope * across).sum(axis=1))[:, None]
    return points * _MODEL["spread"] * _MODEL["scale"] + _MODEL["centre"]


def equation(points: np.ndarray) -> np.ndarray:
    """R(x): (N, n) -> (N, n - m), zero on the manifold."""
    value_, rows = _MODEL["equation"], _entered(points)
    if value_["kind"] == "NormalOffsets":
        return _normal_offsets(value_, rows) * _MODEL["scale"]
    values = _network(value_["network"], rows)[0] if value_["kind"] == "AddedNodes" else _linearize(rows)[0][:, None]
    return values * _MODEL["scale"]


def is_valid(points: np.ndarray) -> np.ndarray:
    """(N,) whether points lie in the region that the data supports."""
    rows, support = _entered(points), _MODEL["support"]
    if support is None:
        coordinates = encode(points)
        return ((coordinates >= _MODEL["ranges"][:, 0]) & (coordinates <= _MODEL["ranges"][:, 1])).all(axis=1)
    return np.linalg.norm(rows - support[_nearest(rows, support, 1)[:, 0]], axis=1) <= _MODEL["valid_within"]


def _entered(points: np.ndarray) -> np.ndarray:
    return (np.atleast_2d(points) - _MODEL["centre"]) / (_MODEL["spread"] * _MODEL["scale"])


def _nearest(points: np.ndarray, sites: np.ndarray, count: int) -> np.ndarray:
    value_, squares = [], np.square(sites).sum(axis=1)
    for block in np.array_split(points, len(points) * len(sites) // 2_000_000 + 1):
        remoteness = squares - 2 * block @ sites.T
        near = np.argpartition(remoteness, count - 1, axis=1)[:, :count]
        value_.append(np.take_along_axis(near, np.take_along_axis(remoteness, near, 1).argsort(axis=1), 1))
    return np.concatenate(value_)


def _feet(points: np.ndarray) -> np.ndarray:
    feet = points
    for _ in range(8 if _MODEL["on_equation"] else 0):
        value, slope = _linearize(feet)
        feet = (
            points - slope * ((value + (slope * (points - feet)).sum(axis=1)) / np.square(slope).sum(axis=1))[:, None]
        )
    return feet


def _linearize(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    value_ = _MODEL["equation"]
    if value_["kind"] == "Patches":
        return _patches(value_, points)
    values, slopes = _network(value_["network"], points)
    return values[:, 0], slopes[..., 0]


def _patches(patches: Any, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A soft-max blend of local height functions, each a quadric plus a grid of Gaussian units."""
    shape, spacing = _MODEL["patch_shape"], patches["spacing"]
    near = _nearest(points, patches["centres"], shape["blended"] + 1)
    offsets = points[:, None] - patches["centres"][near]
    squares, near, offsets = np.square(offsets).sum(axis=2), near[:, :-1], offsets[:, :-1]
    axes, radii, terms = patches["axes"][near], patches["radii"][near], patches["coefficients"][near]
    u, v, h = np.einsum("qkab,qkb->aqk", axes, offsets)
    u, v, (c, cu, cv, cuu, cuv, cvv) = u / radii, v / radii, np.moveaxis(terms[..., :6], 2, 0)
    from_u, from_v = ((along[..., None] - np.array(shape["nodes"])) / shape["unit_width"] for along in (u, v))
    from_u, from_v = from_u[..., :, None], from_v[..., None, :]
    units = np.exp(-(from_u**2 + from_v**2) / 2)
    units = units * terms[..., 6:].reshape(units.shape)
    height = c + cu * u + cv * v + cuu * u * u + cuv * u * v + cvv * v * v + units.sum(axis=(2, 3))
    slope_u = cu + 2 * cuu * u + cuv * v - (units * from_u).sum(axis=(2, 3)) / shape["unit_width"]
    slope_v = cv + 2 * cvv * v + cuv * u - (units * from_v).sum(axis=(2, 3)) / shape["unit_width"]
    shrink = (1 + slope_u**2 + slope_v**2) ** -0.5
    normals = np.einsum("aqk,qkab->qkb", np.stack([-slope_u, -slope_v, np.ones_like(u)]) * shrink, axes)
    far = 1 - 1 / (1 + (h / patches["reaches"][near]) ** 4)
    plain = h * np.sqrt(squares[:, :-1] / (h * h + spacing**2 / 4))
    distances = (1 - far) * (h - height * radii) * shrink + far * plain
    side = np.ones_like(u) if patches["sided"] else np.sign((normals * normals[:, :1]).sum(axis=2))
    remoteness = squares / (2 * (shape["blend_width"] * spacing) ** 2)
    off_sheet = distances**2 / (2 * (shape["sheet_width"] * spacing) ** 2)
    logits = -remoteness[:, :-1] - off_sheet / (1 + off_sheet / shape["sheet_limit"])
    weights = np.exp(logits - logits.max(axis=1, keepdims=True)) * (
        1e-12 - np.expm1(remoteness[:, :-1] - remoteness[:, -1:])
    )
    weights = side * weights / weights.sum(axis=1, keepdims=True)
    return (weights * distances).sum(axis=1), (weights[..., None] * normals).sum(axis=1)


def _spline(spline: Any, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points and tangents of a cubic B-spline in one or two coordinates."""
    weights, dim = spline["weights"], coordinates.shape[1]
    last = np.array(weights.shape[:-1]) - 3
    place = np.clip((coordinates - spline["origin"]) / spline["step"], 0, last)
    cell = np.minimum(place.astype(int), last - 1)
    cubic = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
    powers = (place - cell)[..., None] ** np.arange(4)
    values, slopes = powers @ cubic, powers[..., :3] * [1, 2, 3] @ cubic[1:] / spline["step"]
    steps = np.indices((4,) * dim).reshape(dim, -1)
    active = weights[tuple(cell[:, axis, None] + steps[axis] for axis in range(dim))]
    mixes = [
        np.prod([(slopes if axis == along else values)[:, axis, steps[axis]] for axis in range(dim)], axis=0)
        for along in range(-1, dim)
    ]
    value_ = np.stack(mixes, axis=1) @ active
    return value_[:, 0], value_[:, 1:]


def _network(network: Any, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Outputs (N, out), and their derivatives (N, in, out)."""
    slopes = np.broadcast_to(network["weights"][0], (len(values), *network["weights"][0].shape))
    values = values @ network["weights"][0] + network["biases"][0]
    for weight, bias in zip(network["weights"][1:], network["biases"][1:], strict=True):
        if network["activation"] == "tanh":
            values, gain = np.tanh(values), 1 - np.tanh(values) ** 2
        else:
            gate = (1 + np.tanh(values / 2)) / 2
            values, gain = values * gate, gate * (1 + values * (1 - gate))
        values, slopes = values @ weight + bias, (slopes * gain[:, None]) @ weight
    return values, slopes


def _jet(chart: Any, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if chart["kind"] != "Autoencoder":
        return _spline(chart["decoder"], _within(chart, coordinates))
    points, tangents = _network(chart["decoder"], coordinates)
    return points @ chart["basis"], tangents @ chart["basis"]


def _within(chart: Any, coordinates: np.ndarray) -> np.ndarray:
    """A curve's coordinates wrap round a closed piece, and stop at the ends of an open one."""
    if chart["kind"] != "CurveChart":
        return coordinates
    piece = np.searchsorted((chart["spans"][1:, 0] + chart["spans"][:-1, 1]) / 2, coordinates)
    low, high = chart["spans"][piece, 0], chart["spans"][piece, 1]
    return np.where(chart["closed"][piece], low + (coordinates - low) % (high - low), coordinates.clip(low, high))


def _towards(tangents: np.ndarray, residuals: np.ndarray, damping: Any = 1e-12) -> np.ndarray:
    gram = tangents @ tangents.swapaxes(1, 2) + np.multiply.outer(damping, np.eye(tangents.shape[1]))
    return np.linalg.solve(gram, tangents @ residuals[..., None])[..., 0]


def _encode(chart: Any, points: np.ndarray) -> np.ndarray:
    if chart["kind"] == "Autoencoder":
        return _autoencode(chart, points @ chart["basis"].T)
    coordinates = _MODEL["start_coordinates"][_nearest(points, _MODEL["start_points"], 1)[:, 0]]
    for _ in range(6):
        decoded, tangents = _jet(chart, coordinates)
        coordinates = _within(chart, coordinates + _towards(tangents, points - decoded))
    return coordinates


def _autoencode(chart: Any, components: np.ndarray) -> np.ndarray:
    coordinates, damping = _network(chart["encoder"], components)[0], np.full(len(components), 0.1)
    for _ in range(chart["steps"]):
        decoded, tangents = _network(chart["decoder"], coordinates)
        tried = coordinates + _towards(tangents, components - decoded, damping)
        residuals = [
            np.linalg.norm(components - each, axis=1) for each in (_network(chart["decoder"], tried)[0], decoded)
        ]
        better = residuals[0] < residuals[1]
        coordinates, damping = (
            np.where(better[:, None], tried, coordinates),
            np.where(better, damping / 3, damping * 10),
        )
    return coordinates


def _normal_offsets(offsets: Any, points: np.ndarray) -> np.ndarray:
    """Each point's offset from its foot, in an orthonormal frame of the normal space."""
    chart, reference, mirror = _MODEL["chart"], offsets["reference"], offsets["mirror"]
    feet, tangents = _jet(chart, _encode(chart, points))
    tangents = np.linalg.solve(np.linalg.cholesky(tangents @ tangents.swapaxes(1, 2)), tangents)
    sums, cosines = tangents + reference, reference @ tangents.swapaxes(1, 2)
    core = (sums @ sums.swapaxes(1, 2) + cosines - cosines.swapaxes(1, 2)) / 2
    turned = points - feet - (np.linalg.solve(core, sums @ (points - feet)[..., None]) * sums).sum(axis=1)
    return (turned - 2 * turned @ mirror.T @ mirror)[:, len(reference) :] * offsets["side"]

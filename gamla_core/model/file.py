"""The .gamla file: safetensors arrays, and a JSON tree in its header that says what they are. Nothing is unpickled."""

import dataclasses
import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import torch

from gamla_core.atomic import replacing
from gamla_core.errors import ModelFileError
from gamla_core.model.autoencoder import AddedNodes, Autoencoder
from gamla_core.model.baseline import Baseline, Inliers
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.curve import CurveChart
from gamla_core.model.curved_mesh import CurvedMesh
from gamla_core.model.graph_atlas import GraphAtlas
from gamla_core.model.linear_atlas import LinearAtlas
from gamla_core.model.manifold import Frame, Manifold
from gamla_core.model.mesh_distance import MeshDistance
from gamla_core.model.migration import from_format_1
from gamla_core.model.offsets import NormalOffsets
from gamla_core.model.patches import Kernel, Patches
from gamla_core.model.perceptron import Network
from gamla_core.model.report import Report
from gamla_core.model.scan import Scan
from gamla_core.model.spline import Spline, SplineAtlas

FORMAT_VERSION = 2

# The only types that a file can name. These names and the types' field names are the format: see `migration`.
_STORED: dict[str, type] = {
    "manifold": Manifold,
    "frame": Frame,
    "report": Report,
    "control mesh": ControlMesh,
    "scan": Scan,
    "baseline": Baseline,
    "inliers": Inliers,
    "spline": Spline,
    "spline atlas": SplineAtlas,
    "linear atlas": LinearAtlas,
    "mesh distance": MeshDistance,
    "curved mesh": CurvedMesh,
    "graph atlas": GraphAtlas,
    "curve chart": CurveChart,
    "network": Network,
    "autoencoder": Autoencoder,
    "patches": Patches,
    "kernel": Kernel,
    "normal offsets": NormalOffsets,
    "added nodes": AddedNodes,
}
_NAMES = {kind: name for name, kind in _STORED.items()}


def write_model(path: str | os.PathLike[str], manifold: Manifold, settings: dict[str, Any]) -> None:
    arrays: dict[str, np.ndarray] = {}
    tree = json.dumps(
        {"settings": _pack(settings, "settings", arrays, {}), "manifold": _pack(manifold, "manifold", arrays, {})}
    )
    header = {"format": "gamla", "version": str(FORMAT_VERSION), "tree": tree, "sha256": _digest(tree, arrays)}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, header))


def read_model(path: str | os.PathLike[str], device: torch.device) -> tuple[Manifold, dict[str, Any]]:
    """The manifold, on `device`, and the settings that it was fitted with."""
    name = Path(path).name
    if not Path(path).is_file():
        raise ModelFileError(f"{name} does not exist: check the path.")
    try:
        with safetensors.safe_open(os.fspath(path), "numpy") as file:
            header = file.metadata()
            arrays = {key: file.get_tensor(key) for key in file.offset_keys()}
        is_newer = header["format"] == "gamla" and int(header["version"]) > FORMAT_VERSION
        if not is_newer and header["sha256"] == _digest(header["tree"], arrays):
            tree = json.loads(header["tree"], object_hook=from_format_1 if header["version"] == "1" else None)
            return _unpack(tree["manifold"], arrays, device, {}), _unpack(tree["settings"], arrays, device, {})
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError):
        is_newer = False
    if is_newer:
        raise ModelFileError(
            f"{name} was saved by a newer GAMLA Explorer (format {header['version']}): upgrade to open it."
        )
    raise ModelFileError(f"{name} is damaged or is not a GAMLA model: restore it from a copy, or fit again.")


def _digest(tree: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(tree.encode())
    for key in sorted(arrays):
        digest.update(f"{arrays[key].dtype}{arrays[key].shape}".encode() + arrays[key].tobytes())
    return digest.hexdigest()


def _pack(value: Any, key: str, arrays: dict[str, np.ndarray], seen: dict[int, str]) -> Any:
    if isinstance(value, torch.Tensor):
        arrays[key] = np.array(value.detach().cpu().numpy(), order="C")
        return {"tensor": key}
    if isinstance(value, np.ndarray):
        arrays[key] = np.array(value, order="C")
        return {"array": key}
    if isinstance(value, torch.device):
        return {"device": None}
    if isinstance(value, tuple | list):
        return [_pack(item, f"{key}.{place}", arrays, seen) for place, item in enumerate(value)]
    if isinstance(value, dict):
        return {"fields": {name: _pack(item, f"{key}.{name}", arrays, seen) for name, item in value.items()}}
    if dataclasses.is_dataclass(value):
        if seen.setdefault(id(value), key) != key:
            return {"same": seen[id(value)]}
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"kind": _NAMES[type(value)], "key": key, **_pack(fields, key, arrays, seen)}
    return value.item() if isinstance(value, np.generic) else value


def _unpack(node: Any, arrays: dict[str, np.ndarray], device: torch.device, seen: dict[str, Any]) -> Any:
    match node:
        case list():
            return tuple(_unpack(item, arrays, device, seen) for item in node)
        case {"tensor": key}:
            return torch.from_numpy(arrays[key]).to(device)
        case {"array": key}:
            return arrays[key]
        case {"device": _}:
            return device
        case {"same": key}:
            return seen[key]
        case {"fields": fields}:
            values = {name: _unpack(item, arrays, device, seen) for name, item in fields.items()}
            return seen.setdefault(node["key"], _STORED[node["kind"]](**values)) if "kind" in node else values
    return node

"""The script that `opencascade.Kernel` runs: one task for each line of JSON, and a line in answer."""

import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from OCP.Bnd import Bnd_Box
from OCP.BRep import BRep_Tool
from OCP.BRepAdaptor import BRepAdaptor_Surface
from OCP.BRepBndLib import BRepBndLib
from OCP.BRepCheck import BRepCheck_Analyzer
from OCP.BRepGProp import BRepGProp
from OCP.BRepMesh import BRepMesh_IncrementalMesh
from OCP.collections import Sequence_TCollection_AsciiString
from OCP.GeomAbs import GeomAbs_BSplineSurface
from OCP.GProp import GProp_GProps
from OCP.IFSelect import IFSelect_RetDone
from OCP.STEPControl import STEPControl_Reader
from OCP.TopAbs import TopAbs_EDGE, TopAbs_FACE, TopAbs_FORWARD, TopAbs_SOLID
from OCP.TopExp import TopExp_Explorer
from OCP.TopLoc import TopLoc_Location
from OCP.TopoDS import TopoDS


class UnreadableError(Exception):
    """The file is not STEP. The answer is then null, which tells it from a crash."""


def check(path: str) -> dict[str, Any]:
    """What a reader makes of a file: whether it is valid, its solids, and the name, validity and area of each face."""
    reader = _read(path)
    shape, transfer = reader.OneShape(), reader.WS().TransferReader()
    analyzer = BRepCheck_Analyzer(shape)
    solids = list(_each(shape, TopAbs_SOLID))
    faces = []
    for face in map(TopoDS.Face, _each(shape, TopAbs_FACE)):
        entity = transfer.EntityFromShapeResult(face, 1) or transfer.EntityFromShapeResult(face, -1)
        name = entity.Name().ToCString() if entity else ""
        area = None
        if BRepAdaptor_Surface(face).GetType() != GeomAbs_BSplineSurface:
            BRepGProp.SurfaceProperties_s(face, properties := GProp_GProps())
            area = properties.Mass()
        edges = [edge for edge in _each(face, TopAbs_EDGE) if not BRep_Tool.Degenerated_s(TopoDS.Edge(edge))]
        uses = [(hash(edge), 1 if edge.Orientation() == TopAbs_FORWARD else -1) for edge in edges]
        faces.append({"name": name, "is_valid": analyzer.IsValid(face), "area": area, "uses": uses})
    balance: Counter[int] = Counter()
    for face in faces:
        for edge, sense in face["uses"]:
            balance[edge] += sense
    for face in faces:
        uses = face.pop("uses")
        face["unjoined"] = sum(balance[edge] != 0 for edge, _ in uses) / max(len(uses), 1)
    return {"is_valid": analyzer.IsValid(), "solids": len(solids), "faces": faces}


def mesh(path: str, sag: float, turn: float, most_faces: int) -> dict[str, Any]:
    """The patch of each distinct face, as nodes in millimetres and triangles, and the places where it is used.

    A small assembly can repeat its parts a great many times, so the caller counts before it lays them out.
    """
    reader = _read(path)
    shape, box, units = reader.OneShape(), Bnd_Box(), [Sequence_TCollection_AsciiString() for _ in range(3)]
    reader.FileUnits(*units)
    faces = [] if shape.IsNull() else [TopoDS.Face(face) for face in islice(_each(shape, TopAbs_FACE), most_faces + 1)]
    if 0 < len(faces) <= most_faces:
        BRepBndLib.Add_s(shape, box)
        sag *= box.SquareExtent() ** 0.5
        BRepMesh_IncrementalMesh(shape, sag, False, turn)
    patches: dict[Any, dict[str, list[Any]]] = {}
    for face in faces:
        if own := BRep_Tool.Triangulation_s(face, location := TopLoc_Location()):
            if own not in patches:
                nodes = [own.Node(at + 1).Coord() for at in range(own.NbNodes())]
                triangles = [own.Triangle(at + 1).Get() for at in range(own.NbTriangles())]
                patches[own] = {"nodes": nodes, "triangles": triangles, "places": [], "turned": []}
            place = location.Transformation()
            patches[own]["places"].append([[place.Value(row, column) for column in (1, 2, 3, 4)] for row in (1, 2, 3)])
            patches[own]["turned"].append((face.Orientation() == TopAbs_FORWARD) == place.IsNegative())
    unit = units[0].First().ToCString() if units[0].Length() else ""
    return {"unit": unit, "faces": len(faces), "sag": sag, "patches": list(patches.values())}


def _read(path: str) -> Any:
    reader = STEPControl_Reader()
    if reader.ReadFile(path) != IFSelect_RetDone:
        raise UnreadableError
    reader.TransferRoots()
    return reader


def _each(shape: Any, kind: Any) -> Iterator[Any]:
    walk = TopExp_Explorer(shape, kind)
    while walk.More():
        yield walk.Current()
        walk.Next()


if __name__ == "__main__":
    # OpenCASCADE prints as it works, so the answers keep the real output to themselves.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    tasks: dict[str, Any] = {"check": check, "mesh": mesh}
    for line in sys.stdin:
        task, arguments = json.loads(line)
        try:
            answer = tasks[task](**arguments)
        except UnreadableError:
            answer = None
        print(json.dumps(answer), file=answers, flush=True)

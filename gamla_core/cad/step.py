"""Faces as a STEP file (ISO 10303-21, with the schema of AP214), in millimetres.

Far from the origin, the part keeps small coordinates and is placed in an assembly.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.interpolate import BSpline, NdBSpline

from gamla_core.cad.curves import Circle, Line
from gamla_core.cad.edges import Edge
from gamla_core.cad.elements import Body, Face
from gamla_core.geometry.primitives.surfaces import Cone, Cylinder, Plane, Primitive, Sphere, Torus
from gamla_core.meshes.measures import unit

_SURFACES = {
    Plane: "PLANE",
    Cylinder: "CYLINDRICAL_SURFACE",
    Cone: "CONICAL_SURFACE",
    Sphere: "SPHERICAL_SURFACE",
    Torus: "TOROIDAL_SURFACE",
}
# In the part's radii: beyond this, rounding would open gaps between faces.
_FAR = 1_000.0
# Of a B-spline surface's control points. Most other numbers are written in full.
_DIGITS = 8
# The file's least uncertainty, in the part's radii.
_UNCERTAINTY = 1e-7
# In millimetres. OpenCASCADE lets a gap beside a primitive exceed the file's uncertainty, but not if it nears one.
_LARGEST_HEALED = 0.25


def step_text(
    faces: Sequence[Face],
    bodies: Sequence[Body],
    radius: float,
    scale: float,
    centre: np.ndarray,
    description: str = "",
) -> str:
    """`scale` x + `centre` takes the faces to millimetres; `radius` bounds them. Each face is named by its number."""
    is_far = np.abs(centre).max() > _FAR * radius * scale
    grid = 10 ** np.ceil(np.log10(radius * scale))
    origin = np.round(centre / grid) * grid * is_far
    file = _Entities(scale, centre - origin, _DIGITS - int(np.log10(grid)))
    # A reader throws away a trimming curve that misses its edge by more than the uncertainty, and guesses another.
    gaps = [scale * face.gap for face in faces if face.kind == "B-spline" or scale * face.gap > _LARGEST_HEALED]
    context = file.context(max(_UNCERTAINTY * radius * scale, 1.2 * max(gaps, default=0)))
    names = file.faces(faces, [number for body in bodies for shell in body.shells[1:] for number in shell])
    items = [file.body(body, names) for body in bodies]
    own_origin = file.placement(file.point(np.zeros(3)), *np.eye(3)[[2, 0]])
    solids, sheets = (
        [item for item, body in zip(items, bodies, strict=True) if body.is_solid == wanted] for wanted in (True, False)
    )
    kind = (
        "SHAPE_REPRESENTATION"
        if solids and sheets
        else "ADVANCED_BREP_SHAPE_REPRESENTATION"
        if solids
        else "MANIFOLD_SURFACE_SHAPE_REPRESENTATION"
    )
    shape = file.add(f"{kind}('',{_list([own_origin, *items])},{context})")
    part = file.product("part", shape)
    if is_far:
        place = file.placement(file.point(origin), *np.eye(3)[[2, 0]])
        whole = file.add(f"SHAPE_REPRESENTATION('',({place}),{context})")
        usage = file.add(f"NEXT_ASSEMBLY_USAGE_OCCURRENCE('1','part','',{file.product('site', whole)},{part},$)")
        move = file.add(f"ITEM_DEFINED_TRANSFORMATION('','',{own_origin},{place})")
        link = file.add(
            f"(REPRESENTATION_RELATIONSHIP('','',{shape},{whole})"
            f"REPRESENTATION_RELATIONSHIP_WITH_TRANSFORMATION({move})SHAPE_REPRESENTATION_RELATIONSHIP())"
        )
        placed = file.add(f"PRODUCT_DEFINITION_SHAPE('','',{usage})")
        file.add(f"CONTEXT_DEPENDENT_SHAPE_REPRESENTATION({link},{placed})")
    header = [
        f"FILE_DESCRIPTION(({_string(description)}),'2;1');",
        "FILE_NAME('','',(''),(''),'GAMLA Explorer','GAMLA Explorer','');",
        "FILE_SCHEMA(('AUTOMOTIVE_DESIGN { 1 0 10303 214 1 1 1 1 }'));",
    ]
    lines = ["ISO-10303-21;", "HEADER;", *header, "ENDSEC;", "DATA;", *file.lines, "ENDSEC;", "END-ISO-10303-21;", ""]
    return "\n".join(lines)


class _Entities:
    """The numbered lines of the file. Each method adds some, and returns the name of the last, such as "#12"."""

    def __init__(self, scale: float, shift: np.ndarray, decimals: int) -> None:
        self.lines: list[str] = []
        self._scale, self._shift, self._decimals = scale, shift, decimals
        self._application = self.add("APPLICATION_CONTEXT('automotive design')")
        self.add(
            f"APPLICATION_PROTOCOL_DEFINITION('international standard','automotive_design',2000,{self._application})"
        )

    def add(self, entity: str) -> str:
        self.lines.append(f"#{len(self.lines) + 1}={entity};")
        return f"#{len(self.lines)}"

    def context(self, uncertainty: float) -> str:
        units = [
            self.add("(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT(.MILLI.,.METRE.))"),
            self.add("(NAMED_UNIT(*)PLANE_ANGLE_UNIT()SI_UNIT($,.RADIAN.))"),
            self.add("(NAMED_UNIT(*)SI_UNIT($,.STERADIAN.)SOLID_ANGLE_UNIT())"),
        ]
        measure = self.add(
            f"UNCERTAINTY_MEASURE_WITH_UNIT(LENGTH_MEASURE({_real(uncertainty)}),{units[0]},'distance_accuracy_value','')"
        )
        return self.add(
            f"(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNCERTAINTY_ASSIGNED_CONTEXT(({measure}))"
            f"GLOBAL_UNIT_ASSIGNED_CONTEXT({_list(units)})REPRESENTATION_CONTEXT('',''))"
        )

    def product(self, name: str, shape: str) -> str:
        context = self.add(f"PRODUCT_CONTEXT('',{self._application},'mechanical')")
        product = self.add(f"PRODUCT('{name}','{name}','',({context}))")
        self.add(f"PRODUCT_RELATED_PRODUCT_CATEGORY('part',$,({product}))")
        formation = self.add(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
        stage = self.add(f"PRODUCT_DEFINITION_CONTEXT('part definition',{self._application},'design')")
        definition = self.add(f"PRODUCT_DEFINITION('design','',{formation},{stage})")
        defined = self.add(f"PRODUCT_DEFINITION_SHAPE('','',{definition})")
        self.add(f"SHAPE_DEFINITION_REPRESENTATION({defined},{shape})")
        return definition

    def body(self, body: Body, faces: list[str]) -> str:
        kind = "CLOSED_SHELL" if body.is_solid else "OPEN_SHELL"
        outside, *cavities = (
            self.add(f"{kind}('',{_list(faces[number] for number in shell)})") for shell in body.shells
        )
        if not body.is_solid:
            return self.add(f"SHELL_BASED_SURFACE_MODEL('',({outside}))")
        voids = [self.add(f"ORIENTED_CLOSED_SHELL('',*,{shell},.F.)") for shell in cavities]
        return self.add(
            f"BREP_WITH_VOIDS('',{outside},{_list(voids)})" if voids else f"MANIFOLD_SOLID_BREP('',{outside})"
        )

    def faces(self, faces: Sequence[Face], turned: Iterable[int]) -> list[str]:
        """A cavity is stored as the solid that would fill it, so its faces are `turned` over."""
        surfaces, turned = [self._surface(face) for face in faces], set(turned)
        plane = self.add(
            "(GEOMETRIC_REPRESENTATION_CONTEXT(2)PARAMETRIC_REPRESENTATION_CONTEXT()REPRESENTATION_CONTEXT('',''))"
        )
        trims: dict[Edge, list[str]] = {}
        for face, surface in zip(faces, surfaces, strict=True):
            for edge, _, trim in (coedge for loop in face.loops for coedge in loop):
                trims.setdefault(edge, [])
                if trim is not None:
                    curve = self.add(f"DEFINITIONAL_REPRESENTATION('',({self._spline(trim, trim.c, _DIGITS)}),{plane})")
                    trims[edge].append(self.add(f"PCURVE('',{surface},{curve})"))
        corners = {corner: edge.points[at] for edge in trims for corner, at in ((edge.start, 0), (edge.end, -1))}
        vertices = {corner: self._vertex(point) for corner, point in corners.items()}
        edges = {
            edge: self.add(f"EDGE_CURVE('',{vertices[edge.start]},{vertices[edge.end]},{self._curve(edge, own)},.T.)")
            for edge, own in trims.items()
        }
        names = []
        for number, (face, surface) in enumerate(zip(faces, surfaces, strict=True)):
            loops = [
                self.add(f"EDGE_LOOP('',{_list([self._oriented(edges[edge], forward) for edge, forward, _ in loop])})")
                for loop in face.loops
            ]
            if isinstance(face.surface, Primitive) and not loops:
                whole = face.surface
                top = whole.point + [whole.radius * isinstance(whole, Torus), 0, whole.sizes[-1]] @ whole.frame
                loops = [self.add(f"VERTEX_LOOP('',{self._vertex(top)})")]
            bounds = [
                self.add(
                    f"FACE{'_OUTER' * (face.has_outer_loop and not at)}_BOUND('',{loop},{_flag(number not in turned)})"
                )
                for at, loop in enumerate(loops)
            ]
            agrees = _flag(face.agrees != (number in turned))
            names.append(self.add(f"ADVANCED_FACE('{number}',{_list(bounds)},{surface},{agrees})"))
        return names

    def point(self, values: np.ndarray) -> str:
        return self.add(f"CARTESIAN_POINT('',{_reals(values)})")

    def _points(self, rows: np.ndarray, decimals: int) -> list[str]:
        """Control points are most of a file, so they are written in bulk, and no finer than is needed."""
        first, number = len(self.lines) + 1, f"%.{max(decimals, 1)}f"
        names = [f"#{first + at}" for at in range(len(rows))]
        line = f"%s=CARTESIAN_POINT('',({','.join([number] * rows.shape[1])}));"
        self.lines += [line % fields for fields in zip(names, *rows.T.tolist(), strict=True)]
        return names

    def placement(self, point: str, axis: np.ndarray, start: np.ndarray) -> str:
        return self.add(f"AXIS2_PLACEMENT_3D('',{point},{self._direction(axis)},{self._direction(start)})")

    def _placed(self, points: np.ndarray) -> np.ndarray:
        return points * self._scale + self._shift

    def _direction(self, vector: np.ndarray) -> str:
        return self.add(f"DIRECTION('',{_reals(unit(vector))})")

    def _vertex(self, point: np.ndarray) -> str:
        return self.add(f"VERTEX_POINT('',{self.point(self._placed(point))})")

    def _oriented(self, edge: str, is_forward: bool) -> str:
        return self.add(f"ORIENTED_EDGE('',*,*,{edge},{_flag(is_forward)})")

    def _curve(self, edge: Edge, trims: list[str]) -> str:
        curve = edge.curve
        if isinstance(curve, Line):
            vector = self.add(f"VECTOR('',{self._direction(curve.end - curve.start)},1.)")
            return self.add(f"LINE('',{self.point(self._placed(curve.start))},{vector})")
        if isinstance(curve, Circle):
            placement = self.placement(self.point(self._placed(curve.centre)), curve.axis, curve.outward)
            return self.add(f"CIRCLE('',{placement},{_real(curve.radius * self._scale)})")
        spline = self._spline(curve, self._placed(curve.c), self._decimals + 4)
        return self.add(f"SURFACE_CURVE('',{spline},{_list(trims)},.CURVE_3D.)") if trims else spline

    def _spline(self, spline: BSpline, points: np.ndarray, decimals: int) -> str:
        names, (counts, knots) = _list(self._points(points, decimals)), _knots(spline.t)
        return self.add(f"B_SPLINE_CURVE_WITH_KNOTS('',3,{names},.UNSPECIFIED.,.F.,.F.,{counts},{knots},.UNSPECIFIED.)")

    def _surface(self, face: Face) -> str:
        surface = face.surface
        if isinstance(surface, NdBSpline):
            grid = _list([_list(self._points(row, self._decimals)) for row in self._placed(surface.c)])
            (u_counts, u_knots), (v_counts, v_knots) = map(_knots, surface.t)
            return self.add(
                f"B_SPLINE_SURFACE_WITH_KNOTS('',3,3,{grid},.UNSPECIFIED.,.F.,.F.,.F.,"
                f"{u_counts},{v_counts},{u_knots},{v_knots},.UNSPECIFIED.)"
            )
        assert face.start is not None
        placed = surface.scaled(self._scale, self._shift)
        fields = ["''", self.placement(self.point(placed.point), placed.axis, face.start), *map(_real, placed.sizes)]
        if isinstance(placed, Torus) and placed.radius < placed.tube_radius:
            return self.add(f"DEGENERATE_TOROIDAL_SURFACE({','.join(fields)},.T.)")
        return self.add(f"{_SURFACES[type(placed)]}({','.join(fields)})")


def _real(value: float) -> str:
    digits, _, exponent = repr(float(value)).partition("e")
    return digits + "." * ("." not in digits) + (exponent and f"E{exponent}")


def _reals(values: np.ndarray) -> str:
    return _list(map(_real, values.tolist()))


def _list(items: Iterable[str]) -> str:
    """Long ones are broken into lines, as some readers need."""
    items = list(items)
    return "(" + ",\n".join(",".join(items[at : at + 8]) for at in range(0, len(items), 8)) + ")"


def _flag(value: bool) -> str:
    return ".T." if value else ".F."


def _knots(knots: np.ndarray) -> tuple[str, str]:
    values, counts = np.unique(knots, return_counts=True)
    return _list(map(str, counts)), _reals(values)


def _string(text: str) -> str:
    """All but plain ASCII is spelled as its code points."""
    return "'" + "".join(c if " " <= c <= "~" and c not in "'\\" else f"\\X4\\{ord(c):08X}\\X0\\" for c in text) + "'"

"""R written out (GAMLA Eq. 6 and Table 1) where it is small, and described where it is not."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from gamla_core.dataset import default_names
from gamla_core.errors import NotApplicableError
from gamla_core.model.autoencoder import AddedNodes
from gamla_core.model.curved_mesh import CurvedMesh
from gamla_core.model.manifold import Manifold
from gamla_core.model.mesh_distance import MeshDistance
from gamla_core.model.patches import Patches
from gamla_core.model.perceptron import Network
from gamla_core.wording import length

_MOST_TERMS, _MOST_LISTED = 600, 1_000
_MOST_NAMED = 64
_NO_UNIT = "the unit of the data"


@dataclass(frozen=True, eq=False)
class Written:
    """R's general form as LaTeX, a paragraph on it, its coefficients if they are few, and what x1..xn stand for.

    numbers: the coefficients as lines of LaTeX. digits: how many they need, which is more far from the origin.
    too_long: why R cannot be written out term by term, if it cannot.
    """

    latex: str
    summary: str
    coefficients: pd.DataFrame | None = None
    legend: str = ""
    numbers: tuple[str, ...] = ()
    digits: int = 7
    too_long: str = ""

    def tex_source(self) -> str:
        """For a file: the formula and its coefficients, under its legend as a comment."""
        if not self.numbers:
            return f"% {self.legend}\n{self.latex}\n"
        lines = " \\\\\n".join([self.latex, *self.numbers])
        return f"% {self.legend}\n\\begin{{gathered}}\n{lines}\n\\end{{gathered}}\n"

    def coefficient_rows(self) -> pd.DataFrame:
        """For a file: the coefficients with their labels as columns, and the formula and legend that they belong to."""
        table = pd.DataFrame() if self.coefficients is None else self.coefficients
        return table.reset_index().assign(formula=self.latex, legend=self.legend)


def legend(manifold: Manifold) -> str:
    """One line on the variables and their unit."""
    names = manifold.names or default_names(manifold.ambient_dim)
    if len(names) > _MOST_NAMED:
        variables = f"x1 to x{len(names)} are the columns in their order"
    else:
        variables = ", ".join(f"x{axis} is {' '.join(name.split())}" for axis, name in enumerate(names, 1))
    if (manifold.frame.spread != 1).any():
        return f"{variables}, each in its own unit; R is in standard deviations."
    return f"{variables}; lengths are in {manifold.unit or _NO_UNIT}."


def formula(manifold: Manifold, network: Network | None = None) -> list[Any]:
    """One SymPy expression in x1..xn for each component of R, or of a `network` that stands in for it."""
    import sympy

    network = network or _own_network(manifold)
    if reason := _why_too_long(manifold, network):
        raise NotApplicableError(reason)
    assert network is not None
    network = in_user_frame(manifold, network)
    values = list(sympy.symbols(f"x1:{manifold.ambient_dim + 1}"))
    # SymPy's matrices, and tanh's own evaluation, ask of each nested term whether it is zero, which takes minutes.
    for layer, (weight, bias) in enumerate(zip(network.weights, network.biases, strict=True)):
        values = [sympy.tanh(value, evaluate=False) for value in values] if layer else values
        values = [
            sympy.Add(*map(sympy.Mul, factors, values), shift)
            for factors, shift in zip(weight.T.tolist(), bias[0].tolist(), strict=True)
        ]
    return values


def written(manifold: Manifold, network: Network | None = None) -> Written:
    network = network or _own_network(manifold)
    form = _form(manifold) if network is None else _network_form(manifold, in_user_frame(manifold, network))
    return replace(form, legend=legend(manifold), too_long=_why_too_long(manifold, network))


def in_user_frame(manifold: Manifold, network: Network) -> Network:
    frame = manifold.frame
    shrink = manifold.tensor(1 / (frame.spread * frame.scale))
    network = network.fed_by(torch.diag(shrink), -manifold.tensor(frame.centre) * shrink)
    return network.followed_by(frame.scale * torch.eye(manifold.ambient_dim - manifold.dim).to(shrink))


def _own_network(manifold: Manifold) -> Network | None:
    return manifold.equation.network if isinstance(manifold.equation, AddedNodes) else None


def _why_too_long(manifold: Manifold, network: Network | None) -> str:
    if network is None:
        cause = "R is pieced together from too many parts to be written out as one formula"
    elif (count := _term_count(network)) > _MOST_TERMS:
        cause = (
            f"Written out, R would have {count:,} tanh terms, since each unit repeats all those that feed it, and a "
            f"formula is given up to {_MOST_TERMS}"
        )
    else:
        return ""
    smaller = "train a compact formula" if manifold.kind == "surface" else "fit the paper's recipe"
    return f"{cause}: take the NumPy module, or {smaller} with small layers."


def _form(manifold: Manifold) -> Written:
    equation = manifold.equation
    if isinstance(equation, Patches):
        return Written(
            r"R(x) = \frac{\sum_i w_i f_i}{\sum_i w_i},"
            r"\quad f_i = \frac{h_i - g_i(u_i, v_i)}{\sqrt{1 + |\nabla g_i|^2}},"
            r"\quad w_i = e^{-|x - c_i|^2 / 2s^2 - \psi(f_i)}",
            f"R blends {len(equation.centres):,} local networks, "
            f"about {length(equation.spacing * manifold.frame.scale, manifold.unit)} apart. "
            f"Each is a height function g over its tangent plane (u, v): a quadric and "
            f"{len(equation.kernel.nodes) ** 2} Gaussian units, {equation.coefficients.numel():,} coefficients in all. "
            f"The nearest {equation.kernel.blended} act at any point, psi keeps "
            "the far side of a thin part out, and near the data R is the signed distance.",
        )
    if isinstance(equation, CurvedMesh):
        return Written(
            r"R(x) = d_T\Bigl(x - 4 \sum_{i<j} \lambda_i \lambda_j b_{ij}\Bigr)",
            f"R is the signed distance to {len(equation.wedges):,} quadratic triangles, which meet at an angle only "
            "along the creases. d is the signed distance to the flat triangles T, lambda the barycentric coordinates "
            "of the closest point on them, and b the bulge of each edge.",
        )
    if isinstance(equation, MeshDistance):
        return Written(
            r"R(x) = \operatorname{sign}\bigl(N(p) \cdot (x - p)\bigr)\,|x - p|,\quad p = \arg\min_{q \in T} |x - q|",
            f"R is the exact signed distance to the mesh T of {len(equation.wedges):,} triangles. N is the normal of "
            "the face, edge or vertex that holds the closest point p.",
        )
    return Written(
        r"R(x) = Q(z)\,\bigl(x - \hat G(z)\bigr),\quad z = G(x)",
        "R is a row's offset from its reconstruction, in an orthonormal frame Q across the manifold, "
        f"of dimension {manifold.ambient_dim - manifold.dim:,}.",
    )


def _network_form(manifold: Manifold, network: Network) -> Written:
    """For a `network` in the user's frame, whose first biases must cancel the data's distance from the origin."""
    frame, count = manifold.frame, sum(parameter.numel() for parameter in network.parameters)
    digits = min(7 + round(math.log10(1 + abs(frame.centre / frame.spread).max() / frame.scale)), 17)
    widths = "-".join(str(width) for width in (manifold.ambient_dim, *(len(bias.T) for bias in network.biases)))
    unlisted = ", too many to list" if count > _MOST_LISTED else ""
    summary = (
        f"R is a tanh network with layers {widths} and {count:,} coefficients{unlisted}. "
        "Its value is a distance only on average, near the data."
    )
    table: pd.DataFrame | None
    if len(network.weights) > 2 or network.weights[1].shape[1] > 1:
        latex, matrices = "W_{1} x + b_{1}", dict[str, Tensor]()
        for layer, (weight, bias) in enumerate(zip(network.weights, network.biases, strict=True), 1):
            latex = latex if layer == 1 else rf"W_{{{layer}}}\tanh({latex}) + b_{{{layer}}}"
            matrices |= {f"W_{{{layer}}}": weight.T, f"b_{{{layer}}}": bias.T}
        table = _layer_table(network) if count <= _MOST_LISTED else None
    else:
        (inner, outer), (shifts, constant) = network.weights, network.biases
        columns = [*(f"a_i{j}" for j in range(1, len(inner) + 1)), "c_i", "omega_i"]
        units = pd.RangeIndex(1, len(outer) + 1, name="i")
        table = pd.DataFrame(torch.cat([inner.T, shifts.T, outer], 1).tolist(), units, columns)
        argument = rf"\sum_{{j=1}}^{{{len(inner)}}} a_{{ij}} x_j + c_i"
        latex = rf"\sum_{{i=1}}^{{{len(table)}}} \omega_i \tanh\Bigl({argument}\Bigr) "
        latex += _decimal(float(constant), digits, sign=True)
        matrices = {"a": inner.T, "c": shifts.T, r"\omega": outer}
    numbers = () if table is None else tuple(f"{name} = {_matrix(each, digits)}" for name, each in matrices.items())
    return Written(f"R(x) = {latex}", summary, table, numbers=numbers, digits=digits)


def _decimal(value: float, digits: int, sign: bool = False) -> str:
    return np.format_float_positional(value, digits, fractional=False, trim="-", sign=sign)


def _matrix(values: Tensor, digits: int) -> str:
    """As an array, since LaTeX's matrices end at ten columns."""
    rows = " \\\\\n".join(" & ".join(_decimal(value, digits) for value in row) for row in values.tolist())
    return f"\\left[\\begin{{array}}{{{'r' * values.shape[1]}}}\n{rows}\n\\end{{array}}\\right]"


def _layer_table(network: Network) -> pd.DataFrame:
    layers = {
        layer: pd.DataFrame(torch.cat([bias, weight]).T.tolist(), index=range(1, bias.numel() + 1)).rename(
            columns=lambda column: f"W_i{column}" if column else "b_i"
        )
        for layer, (weight, bias) in enumerate(zip(network.weights, network.biases, strict=True), 1)
    }
    return pd.concat(layers, names=["layer", "i"])


def _term_count(network: Network) -> int:
    """The tanh terms of R written out in full, where each unit repeats all those that feed it."""
    hidden = [len(weight) for weight in network.weights[1:]]
    return network.weights[-1].shape[1] * sum(math.prod(hidden[depth:]) for depth in range(len(hidden)))

"""The equation R, its level sets and its creases."""

from pathlib import Path
from typing import Annotated, Any

import typer

import gamla_core as gc
from gamla_core.atomic import replacing
from gamla_core.cli.console import check_output, open_model, progress, say, write
from gamla_core.cli.options import ModelFile, Seed, number_option, numbers, output_option
from gamla_core.numerics import limits

commands = typer.Typer()


@commands.command()
def levels(
    model: ModelFile,
    output: Annotated[Path, output_option("OBJ, PLY, OFF, GLB or STL.")],
    level: Annotated[
        list[float] | None, number_option(limits.NUMBER, "Repeat it for several; default 0.", "--level", "-c")
    ] = None,
    extend: Annotated[
        float,
        number_option(
            limits.LENGTH_OR_ZERO, "Go on across holes, and this far past the boundary, up to twice the surface's size."
        ),
    ] = 0.0,
) -> None:
    """Write the surfaces R(x) = c as one mesh."""
    from gamla_core import io
    from gamla_core.deliverables.equations import level_sets

    check_output(output, io.MESH_FORMATS)
    with progress("Opening the model") as on_step:
        mesh = level_sets(open_model(model), level or [0.0], extend, on_step)
    say(*mesh.notes)
    write(output, mesh)


@commands.command()
def creases(model: ModelFile, output: Annotated[Path, output_option("OBJ or PLY.")]) -> None:
    """Write a surface's sharp edges as lines."""
    check_output(output, [".obj", ".ply"])
    lines = open_model(model).creases()
    if not len(lines.faces):
        raise gc.InputError("This surface is smooth, so there are no creases to write.")
    write(output, lines)


@commands.command()
def equation(
    model: ModelFile,
    output: Annotated[Path | None, output_option("Write a stand-alone NumPy module (.py), or LaTeX (.tex).")] = None,
    compact: Annotated[
        str | None,
        typer.Option(metavar="SIZES", help="Train a small network with these hidden layers, such as 16,8, to be R."),
    ] = None,
    seed: Seed = 0,
    sympy: Annotated[bool, typer.Option("--sympy", help="Write R for SymPy instead; for small models.")] = False,
    at: Annotated[
        str | None, typer.Option(metavar="X,Y,Z", help="Print the Taylor expansion about this point.")
    ] = None,
    order: Annotated[int, number_option(limits.TAYLOR_ORDER, "The expansion's highest order.")] = 3,
    threshold: Annotated[
        float, number_option(limits.THRESHOLD, "Drop terms with a smaller coefficient, were the surface of radius 1.")
    ] = 0.0,
    solve_for: Annotated[int | None, number_option(limits.COORDINATE, "The coordinate to expand.")] = None,
) -> None:
    """Print R, expand it about a point, or export it."""
    from gamla_core.deliverables.equations import sympy_source

    if output or sympy:
        output = output or Path("formula.py")
        check_output(output, [".py"] if sympy else [".py", ".tex"])
    fitted = open_model(model)
    chosen: Any = fitted
    if compact is not None:
        with progress() as on_step:
            hidden = numbers(compact, int, "a list of layer sizes, such as 16,8") or []
            chosen = fitted.compact_formula(hidden, random_state=seed, on_step=on_step)
    written = chosen.written_equation()
    say(
        written.latex,
        "",
        written.summary,
        written.legend,
    )
    if written.too_long and not output:
        say(written.too_long)
    if written.coefficients is not None:
        typer.echo(f"\n{written.coefficients.to_string(float_format=f'{{:.{written.digits}g}}'.format, na_rep='')}")
    if compact is not None:
        typer.echo(f"\n{chosen.errors.to_string(float_format='{:.3g}'.format)}")
        say("", *chosen.notes)
    if at is not None:
        expansion = fitted.taylor(numbers(at, float, "a point, such as 0,0.5,1"), order, solve_for and solve_for - 1)
        terms = expansion.table(threshold).query("kept").drop(columns="kept")
        typer.echo(f"\n{expansion.latex(threshold)}\n\n{terms.to_string(index=False, float_format='{:.10g}'.format)}")
        say(expansion.accuracy(threshold))
    if output:
        is_latex = output.suffix.lower() == ".tex"
        source = sympy_source(chosen) if sympy else written.tex_source() if is_latex else chosen.to_numpy()
        with replacing(output) as draft:
            draft.write_text(source, encoding="utf-8")
        say("", f"Wrote {output}.")

"""`gamla cells`."""

from pathlib import Path
from typing import Annotated

import typer

from gamla_core.cli.console import check_output, print_figures, progress, say
from gamla_core.cli.options import Seed, number_option
from gamla_core.errors import counted
from gamla_core.numerics import limits
from gamla_core.progress import Step

commands = typer.Typer()


@commands.command("cells")
def cluster(
    file: Annotated[Path, typer.Argument(help="h5ad, a 10x folder, .mtx or .h5 file, or a table.")],
    outputs: Annotated[
        list[Path] | None,
        typer.Option("--output", "-o", help="Labels (.csv), the data with results added (.h5ad), or all as .npz."),
    ] = None,
    clusters: Annotated[int | None, number_option(limits.GROUPS, "How many clusters. Estimated if left out.")] = None,
    cells: Annotated[str | None, typer.Option(metavar="rows|columns", help="Where a table has its cells.")] = None,
    layer: Annotated[str | None, typer.Option(help="The layer of an h5ad file: X, raw or a name.")] = None,
    label: Annotated[str | None, typer.Option(metavar="COLUMN", help="Score against this annotation only.")] = None,
    annotations: Annotated[Path | None, typer.Option(help="A CSV file of cell names and known labels.")] = None,
    markers: Annotated[Path | None, typer.Option(help="Write each cluster's marker genes to this table.")] = None,
    fitted: Annotated[Path | None, typer.Option(help="Write the fitted cells as a table for `gamla fit`.")] = None,
    tsne: Annotated[bool, typer.Option("--tsne", help="Add t-SNE coordinates to the output.")] = False,
    decimal: Annotated[str | None, typer.Option(metavar="MARK", help="The decimal mark of a text file.")] = None,
    seed: Seed = 0,
) -> None:
    """Cluster single cells by manifold fitting."""
    from gamla_core import io
    from gamla_core.cells import cluster_cells, read_counts, with_tsne, write_clusters
    from gamla_core.cells.files import RESULT_FORMATS
    from gamla_core.cells.result import groupings

    is_h5ad = io.is_h5ad(file)
    inputs = [path for path in (None if is_h5ad else file, annotations) if path]  # an h5ad file only gains results
    for output in outputs or ():
        check_output(output, RESULT_FORMATS, *inputs)
    for table, formats in ((markers, io.TABLE_FORMATS), (fitted, io.POINT_FORMATS)):
        if table:
            check_output(table, formats, *inputs)

    with progress("Reading") as on_step:
        counts = read_counts(
            file, cells=cells, layer=layer, label_column=label, annotations=annotations, decimal=decimal
        )
        share = 0.5 if tsne else 1.0
        result = cluster_cells(
            counts,
            clusters,
            compare=bool(groupings(counts.annotations)),
            random_state=seed,
            on_step=lambda step: on_step(Step(step.stage, share * step.fraction)),
        )
        if tsne:
            result = with_tsne(
                result, random_state=seed, on_step=lambda step: on_step(Step(step.stage, (1 + step.fraction) / 2))
            )
        notes = list(result.notes)
        for output in outputs or ():
            notes += write_clusters(output, result, file if is_h5ad else counts)
        if markers:
            notes += io.write(markers, result.markers)
        if fitted:
            notes += io.write(fitted, result.to_dataset())

    figures = {
        "Cells": f"{len(counts.cells):,}",
        "Genes": f"{len(counts.genes):,}",
        "Clusters": f"{result.n_clusters}" + (" (estimated)" if clusters is None else ""),
        "Method": result.method,
    }
    for name, (with_fitting, without) in result.scores().iterrows():
        figures[f"ARI against '{name}'"] = f"{with_fitting:.3f} ({without:.3f} without fitting)"
    for number, row in result.summary().iterrows():
        figures[f"Cluster {number}"] = f"{counted(row['cells'], 'cell')}; {row['markers'] or 'no marker genes'}"
    print_figures(figures)
    say(*notes)

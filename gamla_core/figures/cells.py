"""Clustered cells, and their marker genes."""

import numpy as np
import plotly.graph_objects as go

from gamla_core.cells import CellClusters
from gamla_core.figures.coloring import CATEGORY_COLORS, Coloring, plain
from gamla_core.figures.plots import plot
from gamla_core.figures.scene import Scene


def cell_maps(result: CellClusters, values: np.ndarray, title: str, tsne: bool = True) -> tuple[Scene, Scene]:
    """The cells before and after fitting, coloured by a class each: by t-SNE, or on two principal components."""
    rows = np.flatnonzero(result.labels >= 0)
    coloring = Coloring(values[rows], title, "category")
    scenes = []
    for name, components in (("unfitted", result.unfitted), ("fitted", result.fitted)):
        places = (result.tsne[name] if tsne else components[:, [0, min(1, components.shape[1] - 1)]])[rows]
        # Components keep one frame, so that the contraction shows.
        extent = places if tsne else result.unfitted[rows][:, [0, min(1, components.shape[1] - 1)]]
        scene = Scene(extent, ("t-SNE 1", "t-SNE 2") if tsne else ("PC1", "PC2"), true_aspect=False)
        scene.points(places, coloring, rows=rows, bar=name == "fitted", size=4.5 if len(rows) < 3000 else None)
        scenes.append(scene)
    return scenes[0], scenes[1]


def marker_bars(result: CellClusters, cluster: int, most: int = 12) -> go.Figure:
    """The share of cells that express each of a cluster's best markers, inside it and outside."""
    best = result.markers[result.markers["cluster"] == cluster][:most]
    genes = [plain(gene) for gene in best["gene"]]
    figure = plot("", "cells that express the gene")
    color = CATEGORY_COLORS[cluster % len(CATEGORY_COLORS)]
    figure.add_bar(x=genes, y=best["share_inside"], name=f"cluster {cluster}", marker_color=color)
    figure.add_bar(x=genes, y=best["share_outside"], name="other cells", marker_color="rgba(139,150,163,0.5)")
    return figure.update_xaxes(type="category").update_yaxes(tickformat=".0%", range=[0, 1])

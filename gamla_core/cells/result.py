"""What clustering cells gives."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from gamla_core.atomic import replacing
from gamla_core.dataset import Dataset

_MOST_CLASSES = 200


@dataclass(frozen=True, eq=False)
class CellClusters:
    """Clusters of cells, with the evidence for them. Rows are the input's cells, in its order.

    labels: (cells,) from 0, the largest cluster first; -1 for a cell without counts.
    fitted, unfitted: (cells, d) principal components of the chosen transform, after and before fitting;
        NaN for a cell without counts.
    candidates: a row for each transform and clusterer, the chosen one first.
    markers: the genes most raised in each cluster.
    labels_without_fitting: what the same clusterers and choice give on unfitted cells, if `compare` was set.
    tsne: (cells, 2) pictures under "unfitted" and "fitted", once `with_tsne` has made them.
    settings: what was asked for.
    """

    labels: np.ndarray
    fitted: np.ndarray
    unfitted: np.ndarray
    cells: np.ndarray
    annotations: Mapping[str, np.ndarray]
    candidates: pd.DataFrame
    markers: pd.DataFrame
    labels_without_fitting: np.ndarray | None = None
    tsne: Mapping[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    settings: Mapping[str, int | str] = field(default_factory=dict)

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def method(self) -> str:
        return "{transform} transform, {clusterer}".format_map(self.candidates.iloc[0])

    def summary(self) -> pd.DataFrame:
        """A row a cluster: its number of cells, and its five best marker genes."""
        best = self.markers.groupby("cluster")["gene"].agg(lambda genes: ", ".join(genes[:5]))
        table = pd.DataFrame({"cells": np.bincount(self.labels[self.labels >= 0])}).rename_axis("cluster")
        return table.assign(markers=best.reindex(table.index, fill_value=""))

    def scores(self) -> pd.DataFrame:
        """ARI against each annotation that divides the cells into classes."""
        answers = {"with fitting": self.labels, "without fitting": self.labels_without_fitting}
        known = groupings(self.annotations)
        table = {
            name: [agreement(classes, labels) for classes in known.values()]
            for name, labels in answers.items()
            if labels is not None
        }
        return pd.DataFrame(table, index=list(known))

    def to_frame(self) -> pd.DataFrame:
        """A row a cell: its name, its cluster and, if made, its place in the t-SNE of the fitted cells."""
        table = pd.DataFrame({"cell": self.cells, "cluster": self.labels})
        if self.tsne:
            table[["tsne1", "tsne2"]] = self.tsne["fitted"]
        return table

    def to_dataset(self) -> Dataset:
        """The fitted cells, ready for `Gamla.fit`."""
        names = tuple(f"PC{number}" for number in range(1, self.fitted.shape[1] + 1))
        attributes = {"cell": self.cells, "cluster": self.labels}
        return Dataset(self.fitted, names, attributes, id_column="cell", label_column="cluster", settings=self.settings)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything as NPZ, without pickles. Annotations become text."""
        arrays = {"labels": self.labels, "fitted": self.fitted, "unfitted": self.unfitted}
        arrays |= {f"tsne_{name}": places for name, places in self.tsne.items()}
        if self.labels_without_fitting is not None:
            arrays["labels_without_fitting"] = self.labels_without_fitting
        text = {
            "cells": self.cells.tolist(),
            "annotations": {name: _as_text(values).tolist() for name, values in self.annotations.items()},
            "candidates": self.candidates.to_dict("list"),
            "markers": self.markers.to_dict("list"),
            "notes": self.notes,
            "settings": dict(self.settings),
        }
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, text=np.frombuffer(json.dumps(text).encode(), np.uint8), **arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "CellClusters":
        with np.load(Path(path)) as stored:
            arrays = dict(stored)
        text = json.loads(arrays.pop("text").tobytes())
        tsne = {name: arrays.pop(f"tsne_{name}") for name in ("unfitted", "fitted") if f"tsne_{name}" in arrays}
        return cls(
            cells=np.array(text["cells"], dtype=object),
            annotations={name: np.array(values, dtype=object) for name, values in text["annotations"].items()},
            candidates=pd.DataFrame(text["candidates"]),
            markers=pd.DataFrame(text["markers"]),
            tsne=tsne,
            notes=tuple(text["notes"]),
            settings=text.get("settings", {}),
            **arrays,
        )


def agreement(known: np.ndarray, labels: np.ndarray) -> float:
    """Adjusted Rand index (ARI) over the cells that have both a known label and a cluster; NaN if none has."""
    classes = _as_text(known)
    both = (classes != "") & (labels >= 0)
    return float(adjusted_rand_score(pd.factorize(classes[both])[0], labels[both])) if both.any() else float("nan")


def groupings(annotations: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """As text, the annotations that are classes, not IDs, constants or measurements. A missing class is ""."""
    texts = {name: _as_text(values) for name, values in annotations.items()}
    return {name: text for name, text in texts.items() if 1 < len(set(text)) <= min(_MOST_CLASSES, len(text) // 3)}


def _as_text(values: np.ndarray) -> np.ndarray:
    """Classes that differ only in their spacing are one class."""
    codes, classes = pd.factorize(np.asarray(values))
    return np.array([*(" ".join(str(name).split()) for name in classes), ""], dtype=object)[codes]

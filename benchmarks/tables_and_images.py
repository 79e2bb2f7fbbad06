"""Held-out error on image sets beside PCA, and anomaly detection on tables beside three usual detectors.

    python benchmarks/tables_and_images.py DATA [--seeds 0 1 2] [--only images|tables]

DATA holds images/mnist_train.npz (`images`, `labels`), images/frey_faces.npz (`images`), and tables/NAME.csv with a
last column `label`.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import StandardScaler

import gamla_core as gc

NORMAL_LABELS = {
    "thyroid_garvan": "normal",
    "annthyroid": "normal",
    "new_thyroid": "normal",
    "cardiotocography": "normal",
    "shuttle": "Rad.Flow",
}


def images(folder: Path, seed: int) -> Iterator[dict]:
    mnist, rng = np.load(folder / "images/mnist_train.npz"), np.random.default_rng(seed)
    digits, labels = mnist["images"] / 255, mnist["labels"]
    faces = np.load(folder / "images/frey_faces.npz")["images"] / 255
    for name, pictures, dim in (("2", digits[labels == 2], 12), ("faces", faces, 24), ("1", digits[labels == 1], 13)):
        test, train = np.split(rng.permutation(pictures.reshape(len(pictures), -1)), [len(pictures) // 7])
        model, linear = gc.Gamla(dim).fit(train), PCA(dim).fit(train)
        ours, pca = (np.square(each.inverse_transform(each.transform(test)) - test).sum() for each in (model, linear))
        found = {"data": name, "squared error / PCA's": ours / pca, "seconds": model.report_.seconds}
        if name == "1":
            rows = np.r_[test, rng.permutation(digits[labels != 1])[:3_000].reshape(3_000, -1)]
            is_other = np.arange(len(rows)) >= len(test)
            found["AUC of |R|^2"] = roc_auc_score(is_other, np.square(model.equation(rows)).sum(axis=1))
            found["AUC of the score"] = roc_auc_score(is_other, -model.score_samples(rows))
        yield found


def tables(folder: Path, seed: int) -> Iterator[dict]:
    for name, normal in NORMAL_LABELS.items():
        table = pd.read_csv(folder / f"tables/{name}.csv")
        labels, rows = table.pop("label").to_numpy(), table.to_numpy(float)
        normals = np.random.default_rng(seed).permutation(rows[labels == normal])[:8_000]
        train, test = np.array_split(normals, 2)
        scored = np.r_[test, rows[labels != normal]]
        is_odd, scale = np.arange(len(scored)) >= len(test), StandardScaler().fit(train).transform
        model = gc.Gamla(standardize=True, false_alarm_rate=0.05).fit(train)
        scores = {
            "GAMLA": -model.score_samples(scored),
            "iForest": -IsolationForest(random_state=0).fit(scale(train)).score_samples(scale(scored)),
            "LOF": -LocalOutlierFactor(novelty=True).fit(scale(train)).score_samples(scale(scored)),
            "kNN": NearestNeighbors(n_neighbors=5).fit(scale(train)).kneighbors(scale(scored))[0].mean(axis=1),
        }
        found = {"data": name, **{method: roc_auc_score(is_odd, values) for method, values in scores.items()}}
        found["false alarms"] = (model.predict(test) == -1).mean()
        if (opposite := np.isin(labels, ["hyper", "hypo"])).any():
            counts = pd.crosstab(model.categorize(rows[opposite]), labels[opposite])
            found["types right"] = counts.max(axis=1).sum() / opposite.sum()
        yield found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--only", choices=["images", "tables"])
    given = parser.parse_args()
    for case in (tables, images):
        if given.only in (None, case.__name__):
            runs = pd.DataFrame([found for seed in given.seeds for found in case(given.data, seed)])
            print(runs.groupby("data", sort=False).agg(["mean", "min", "max"]).T.round(4).to_string(), flush=True)

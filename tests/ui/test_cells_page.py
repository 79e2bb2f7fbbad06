import anndata
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mmwrite

from gamla_core.cells import agreement
from gamla_core.workspace import store


def test_10x_files_are_clustered_downloaded_and_handed_on(tab, tmp_path):
    kind = np.arange(60) % 2
    counts = np.random.default_rng(0).poisson(np.where(np.arange(40) // 8 == kind[:, None], 9, 1))
    files = [tmp_path / name for name in ("matrix.mtx", "barcodes.tsv", "features.tsv")]
    mmwrite(files[0], sparse.coo_array(counts.T))
    files[1].write_text("".join(f"AAAC-{number}\n" for number in range(60)))
    files[2].write_text("".join(f"ENSG{number}\t![g{number}](http://127.0.0.1:9/)\n" for number in range(40)))

    tab.open("cells").upload(files)
    tab.page.get_by_role("combobox", name="Cells are the").wait_for()
    tab.click("Cluster").page.get_by_text("Before fitting", exact=True).wait_for()
    labels = pd.read_csv(tab.settle().download("Labels (CSV)", tmp_path))
    assert labels["cell"][7] == "AAAC-7"
    assert agreement(kind, labels["cluster"].to_numpy()) == 1
    written = anndata.read_h5ad(tab.download("h5ad with results", tmp_path))
    np.testing.assert_array_equal(written.X.toarray(), counts)

    tab.click("Hand the fitted cells").page.get_by_role("heading", name="Data", exact=True).wait_for()
    np.testing.assert_allclose(store.datasets()[0].dataset.points, written.obsm["X_gamla_fitted"])


def test_the_sample_is_labelled_as_synthetic(open_page):
    assert any("sample is synthetic" in caption.value for caption in open_page("Cells").caption)

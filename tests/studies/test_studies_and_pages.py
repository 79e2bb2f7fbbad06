import joblib
import numpy as np
import pandas as pd
import pytest
from table_models import blobs, circle, fitted_blobs, fitted_circle, phenotypes
from typer.testing import CliRunner

import gamla_core as gc
from gamla_core import cli, samples, studies
from gamla_core.fit import distillation
from gamla_core.studies import reproduction
from gamla_core.workspace import store


def run(*arguments):
    result = CliRunner().invoke(cli.build(), [str(each) for each in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def labelled(elements, label):
    (found,) = (element for element in elements if element.label == label)
    return found


def test_the_dimension_command_marks_the_elbow(tmp_path):
    gc.write(tmp_path / "mice.csv", samples.make("controls", 400))
    said = run("dimension", tmp_path / "mice.csv", "--repeats", 1, "--steps", 40, "-o", tmp_path / "runs.csv")
    table = pd.read_csv(tmp_path / "runs.csv")
    assert "elbow is at dimension 3" in said
    assert (table["error"] <= 1.01 * table["pca_error"]).all()


def test_the_structure_study_is_the_same_through_another_back_end():
    settings = {"depths": [1], "widths": [1, 8], "repeats": 2, "dim": 2, "steps": 150}
    points = samples.make("quadric", 300)
    table = studies.structure_study(points, **settings)
    with joblib.parallel_config("threading", n_jobs=2):
        assert studies.structure_study(points, **settings).equals(table)
    narrow, wide = table.groupby("width")["error"].mean()
    assert wide < 0.6 * narrow


def test_noise_raises_the_error_on_clean_rows(tmp_path):
    gc.write(tmp_path / "bowl.ply", samples.make("quadric", 300))
    options = "--levels", "0,0.5", "--depths", 1, "--repeats", 2, "--steps", 300, "-o", tmp_path / "runs.csv"
    run("study", "noise", tmp_path / "bowl.ply", *options)
    clean, noisy = pd.read_csv(tmp_path / "runs.csv").groupby("noise")["squared_error"].mean()
    assert noisy > 2 * clean


@pytest.mark.parametrize("settings", [{"dims": [9]}, {"dims": []}, {"repeats": 0}, {"n_jobs": 0}])
def test_a_study_refuses_bad_settings(settings):
    with pytest.raises(gc.InputError):
        studies.dimension_test(samples.make("controls", 100), **settings)


def test_the_reproduction_writes_claims_figures_and_a_picture(tmp_path, monkeypatch):
    monkeypatch.setattr(distillation, "_MOST_STEPS", 40)
    monkeypatch.setattr(distillation, "_SAMPLES", 2_000)
    run("reproduce", "-o", tmp_path / "page.md", "--section", "4.2", "--points", 3_000)
    row = next(line for line in (tmp_path / "page.md").read_text().splitlines() if "P1 and P2" in line)
    first, second = map(float, row.split("|")[3].split("and"))
    assert sorted([abs(first), abs(second)]) == pytest.approx([0.052, 0.071], abs=0.003)
    assert (tmp_path / "page" / "4.2.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(gc.InputError, match="no section 5"):
        reproduction.reproduce(tmp_path / "page.md", reproduction.Size(), ["5"])


def test_the_anomalies_command_writes_a_table_by_id_and_the_lists(tmp_path):
    data = samples.make("knockouts", 200)
    ids = np.char.add("=", data.ids)
    data.to_frame().assign(mouse=ids).to_csv(tmp_path / "new.csv", index=False)
    phenotypes().save(tmp_path / "model.gamla")
    run(
        "anomalies",
        tmp_path / "model.gamla",
        tmp_path / "new.csv",
        "--id",
        "mouse",
        "-o",
        tmp_path / "out.csv",
        "--lists",
    )
    table = pd.read_csv(tmp_path / "out.csv")
    assert not table["mouse"].str.startswith("=").any()
    assert table["anomaly"].tolist() == (phenotypes().predict(data) == -1).tolist()
    assert set((tmp_path / "out_type_1.txt").read_text().split()) == set(ids[table["type"] == 1])
    assert len((tmp_path / "out_background.txt").read_text().split()) == 200


@pytest.mark.parametrize(
    ("fitted", "data"),
    [
        (phenotypes, samples.make("knockouts", 200)),
        (fitted_circle, gc.Dataset(circle(50) * np.linspace(0.9, 1.1, 50)[:, None])),
        (fitted_blobs, gc.Dataset(blobs(20).reshape(20, -1) ** 2, image_shape=(12, 12), kind="images")),
    ],
    ids=["table", "curve", "images"],
)
def test_the_anomalies_page_counts_what_the_model_flags(fitted, data, open_page, tmp_path):
    fitted().save(tmp_path / "model.gamla")
    store.add_model("model", tmp_path / "model.gamla", store.add_dataset("rows", data))
    page = open_page("Anomalies")
    shown = {metric.label: metric.value for metric in page.metric}
    assert int(shown["Anomalies"]) == (fitted().predict(data) == -1).sum() == len(page.dataframe[0].value) > 0


def test_the_rows_to_score_do_not_follow_to_another_model(open_page, tmp_path):
    knockouts = store.add_dataset("knockouts", samples.make("knockouts", 200))
    for name, fitted, data in [
        ("circle", fitted_circle, gc.Dataset(circle(50))),
        ("controls", phenotypes, samples.make("controls", 100)),
    ]:
        fitted().save(tmp_path / "model.gamla")
        store.add_model("model", tmp_path / "model.gamla", store.add_dataset(name, data))
    page = labelled(open_page("Anomalies").selectbox, "Rows to score").set_value(knockouts.id).run()
    assert labelled(page.metric, "Rows scored").value == "200"
    labelled(page.selectbox, "Data set").set_value(store.datasets()[1].id).run()
    assert labelled(page.metric, "Rows scored").value == "50"

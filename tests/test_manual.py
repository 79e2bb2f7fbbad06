"""Every example in README.md and docs/ runs, page by page and in order, on the small files of `example_files`."""

import hashlib
import re
import shlex
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import example_files
import numpy as np
import pytest
import typer
from table_models import brief_training

import gamla_core as gc
from gamla_core import cells, cli, estimator, fitted, io, samples
from gamla_core.fit import autoencoder

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SUFFIXES = "|".join(suffix[1:] for suffix in (*io.READABLE, ".gamla"))
# A file's name, and what stands before it if the example writes it.
FILE = re.compile(
    rf"""(-o |--(?:markers|matrix|regions) |(?:write|save|to_)\w*\(")?([\w-]+\.(?:{SUFFIXES})\b|\w+(?=/ ))"""
)
# They install, measure or serve, and have tests of their own.
OTHER_PROGRAMS = ("make", "pip", "python", "python3", "streamlit")
ONLY_PARSED = ("app", "reproduce")
# The last of two equal options counts.
BRIEFLY = {r"^(study|dimension) ": "--steps 1 --repeats 1 --jobs 1", "cyclegan": "--steps 5"}
MOST_QUADS = 150
_fits = {}


def fit_once(data, settings, on_step, fit=estimator.fit_manifold):
    """Pages share their fits. A file's rounding, and a dimension that would have been found anyway, do not count."""
    rows = hashlib.sha256(np.float32(data.points.round(3) + 0.0).tobytes()).digest()
    key = rows, data.names, data.kind, data.unit, data.colors() is None, repr(replace(settings, dim=None))
    if key not in _fits or settings.dim not in (None, _fits[key].dim):
        _fits[key] = fit(data, settings, on_step)
    return _fits[key]


def few_quads(manifold, faces, *others, quad_mesh=fitted.quad_mesh, **options):
    return quad_mesh(manifold, min(faces, MOST_QUADS), *others, **options)


@pytest.fixture
def small_and_brief(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name, sample in samples.SAMPLES.items():
        if sample.count:
            count = example_files.POINTS if sample.count > 10_000 else 600 if sample.noise else example_files.ROWS
            draw = samples.SAMPLES["quadric"].draw if name == "bunny" else sample.draw
            monkeypatch.setitem(samples.SAMPLES, name, replace(sample, count=count, draw=draw))
    monkeypatch.setattr(cells.synthetic_cells, "__defaults__", (120, 100, 0))
    monkeypatch.setattr(estimator, "fit_manifold", fit_once)
    monkeypatch.setattr(fitted, "quad_mesh", few_quads)
    with brief_training(20), patch.object(autoencoder, "_MOST_STEPS", 40):
        yield


class Names(dict):
    """What a fragment takes for granted."""

    def __missing__(self, name):
        if name in ("scan", "data", "model"):
            return gc.Gamla().fit(example_files.sheet()) if name == "model" else example_files.sheet()
        return {"gc": gc, "np": np, "samples": samples}[name]


def provide_files(code):
    written = set()
    for writes, name in FILE.findall(re.sub(r"\s#.*", "", code)):
        if writes:
            written.add(name)
        elif name not in written and not Path(name).exists():
            example_files.make(Path(name))


def run_shell(code):
    for line in code.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line, comments=True) or [OTHER_PROGRAMS[0]]
        if program in OTHER_PROGRAMS:
            continue
        assert program == "gamla", line
        if arguments[0] in ONLY_PARSED:
            typer.main.get_command(cli.build()).commands[arguments[0]].make_context("gamla", arguments[1:])
            continue
        provide_files(command := shlex.join(arguments) + " ")
        brief = (word for pattern, words in BRIEFLY.items() if re.search(pattern, command) for word in words.split())
        assert not cli.build()(args=[*arguments, *brief], standalone_mode=False), line
        assert all(Path(name).stat().st_size for name in re.findall(r"-o (\S+)", command)), line


def run_app_page(code, request):
    from driving import sound, views
    from streamlit.testing.v1 import AppTest

    request.getfixturevalue("home")
    request.getfixturevalue("stock")("sphere")
    assert views(sound(AppTest.from_string(code, default_timeout=120).run()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, small_and_brief, request):
    names = Names()
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "sh":
            run_shell(code)
        elif re.search(r"import .*\bui\b", code):
            run_app_page(code, request)
        else:
            provide_files(code)
            exec(compile(code, page.name, "exec"), names)


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)}

    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for file, anchor in re.findall(r"\]\(<?(?!https?:)([^)#>]*)#?([^)>]*)>?\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert not broken

"""The examples in the public interface's docstrings."""

import doctest

import pytest

import gamla_core as gc
from gamla_core import deliverables, flows

PUBLIC = [gc.Gamla, gc.load, gc.read, gc.write, gc.denoise, gc.cluster_cells]
PUBLIC += [deliverables.deviation_map, deliverables.flat_pattern, flows.principal_flow]


@pytest.mark.parametrize("documented", PUBLIC, ids=lambda documented: documented.__name__)
def test_the_example_runs_and_prints_what_it_shows(documented, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = doctest.DocTestFinder(recurse=False).find(documented, globs={})
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted and not failed

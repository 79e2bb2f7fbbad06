"""The pages, found by their file names.

`pages/22_Latent_sliders.py` is "Latent sliders", second in section 2. The first paragraph of its docstring stands
under the title, and its `ICON = "tune"` names a Material symbol. `CHOOSERS = False` hides the choice of data set and
model, for a page with inputs of its own.
"""

import ast
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gamla_core.resources import APP_FOLDER

SECTIONS = {"1": "Prepare", "2": "Explore", "3": "Deliver", "4": "Analyse"}


@dataclass(frozen=True)
class PageFile:
    path: Path
    section: str
    title: str
    icon: str
    summary: str
    choosers: bool

    @property
    def address(self) -> str:
        return self.title.lower().replace(" ", "-")


@cache
def pages() -> dict[str, PageFile]:
    """By title, in menu order."""
    return {page.title: page for page in map(_describe, sorted((APP_FOLDER / "pages").glob("[1-4][0-9]_*.py")))}


def _describe(path: Path) -> PageFile:
    module = ast.parse(path.read_bytes())
    constants = {
        ast.unparse(node.targets[0]): node.value.value
        for node in module.body
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
    }
    return PageFile(
        path,
        SECTIONS[path.name[0]],
        path.stem[3:].replace("_", " "),
        f":material/{constants.get('ICON', 'article')!s}:",
        (ast.get_docstring(module) or "").split("\n\n")[0],
        bool(constants.get("CHOOSERS", True)),
    )

"""The chapters as notebooks for a class, without the solutions."""

import re
from pathlib import Path

import nbformat
from pybtex.database import parse_file

from deeprlib.book.runner import chapters
from deeprlib.errors import UserError
from deeprlib.paths import BOOK

BLANK = "# Your answer"


def write_handouts(out: Path) -> list[Path]:
    """It overwrites nothing, since a notebook that is there may hold a student's work."""
    sources = [path for name, path in chapters().items() if name != "introduction"]
    if taken := [out / path.name for path in sources if (out / path.name).exists()]:
        raise UserError(f"{taken[0]} exists, and may hold someone's answers. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    for source in sources:
        notebook = nbformat.read(source, as_version=4)
        notebook.metadata.pop("jupytext", None)
        for cell in notebook.cells:
            tags = cell.metadata.get("tags", [])
            if "solution" in tags:
                cell.source, cell.metadata = BLANK, {}
            elif "parameters" in tags:
                cell.source = cell.source.replace("size = None", 'size = "small"')
            elif "remove-input" in tags:
                cell.metadata["jupyter"] = {"source_hidden": True}
            elif cell.cell_type == "markdown":
                cell.source = _without_roles(cell.source)
        nbformat.write(notebook, out / source.name)
    return [out / source.name for source in sources]


def _without_roles(text: str) -> str:
    """JupyterLab does not know the book's links and citations."""
    text = re.sub(r"\{doc\}`(\d\d_(\w+))`", r"[the \2 chapter](\1.ipynb)", text)
    text = re.sub(r"\{term\}`([^`<]+?)\s*(<[^`]+>)?`", r"\1", text)
    text = re.sub(r"\{doc\}`(\w+)`", r"the book's page `\1`", text)
    return re.sub(r"\{cite:([pt])\}`([^`]+)`", lambda found: _cited(*found.groups()), text)


def _cited(style: str, keys: str) -> str:
    entries = parse_file(BOOK / "chapters" / "references.bib").entries
    works = []
    for key in keys.split(","):
        first, *others = entries[key.strip()].persons["author"]
        name = " ".join(map(str, first.rich_prelast_names + first.rich_last_names))
        works.append((name + " et al." * bool(others), entries[key.strip()].fields["year"]))
    if style == "t":
        return "; ".join(f"{name} ({year})" for name, year in works)
    return f"({'; '.join(map(', '.join, works))})"

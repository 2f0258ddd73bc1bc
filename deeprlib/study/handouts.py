"""The chapters as notebooks for a class, without the solutions."""

import re
from pathlib import Path

import nbformat

from deeprlib.errors import UserError
from deeprlib.study.runner import chapters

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
    text = re.sub(r"\{doc\}`(\w+)`", r"the book's page `\1`", text)
    citation = r"\{cite:([pt])\}`([a-z]+)(\d{4})\w*`"
    forms = {"p": "({} et al., {})", "t": "{} et al. ({})"}
    return re.sub(citation, lambda m: forms[m[1]].format(m[2].capitalize(), m[3]), text)

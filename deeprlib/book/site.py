"""Turn executed chapters into HTML pages that are safe to share."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import yaml
from nbformat import NotebookNode

from deeprlib.paths import BOOK
from deeprlib.study.lifetime import ending_with_us
from deeprlib.study.settings import Settings

NOT_RUN = "This chapter was left out of this run. Run `deepr run` without `--only` to fill it in."
THE_REST = "The sections that need such data are left out. The book on simulated patients has them."
ANY_DATA = "any-data"  # the tag of a cell that can run even after its chapter has had to stop


def build(
    chapters: dict[Path, Path | None], folder: Path, summaries: list[str], settings: Settings
) -> Path:
    """Build in `folder`, from each source notebook's output folder, if it has one."""
    for pattern in ("chapters/*.md", "chapters/*.bib", "_static/**/*.*", "_toc.yml"):
        for source in BOOK.glob(pattern):
            copy = folder / source.relative_to(BOOK)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)  # without the modes, since an install may be read-only
    config = yaml.safe_load((BOOK / "_config.yml").read_bytes())
    config["execute"]["execute_notebooks"] = "off"
    (folder / "_config.yml").write_text(yaml.safe_dump(config))

    for source, output in chapters.items():
        notebook = nbformat.read(output / source.name if output else source, as_version=4)
        if output is None:
            notebook.cells = [notebook.cells[0], _notice("Not run", NOT_RUN)]
        elif source.stem == "introduction" and summaries:
            _add_summaries(notebook, summaries, first=bool(settings.data))
        _show_parameters(notebook, settings)
        nbformat.write(_shareable(notebook), folder / "chapters" / source.name)

    launch = f"{ending_with_us()}; from jupyter_book.cli.main import main; main()"
    strict = ["-W", "-n", "--keep-going", "--all"]
    command = [sys.executable, "-c", launch, "build", str(folder), *strict]
    built = subprocess.run(command, capture_output=True, text=True, check=False)
    if built.returncode:
        raise_system_error(built.stderr)
        raise RuntimeError(f"The book did not build.\n{built.stderr}")
    return folder / "_build" / "html"


def raise_system_error(output: str) -> None:
    """If another process failed for a full disk or the like, which is no bug, say only that."""
    if found := re.search(r"\[Errno \d+\].*|.*\(os error \d+\)", output):
        raise OSError(found[0])


def stopped_early(notebook: NotebookNode, reason: str) -> NotebookNode:
    """The cells before the one that the data stopped, the reason, and the `ANY_DATA` cells."""
    cells = [cell for cell in notebook.cells if "papermill-error-cell-tag" not in _tags(cell)]
    failed = next(
        number
        for number, cell in enumerate(cells)
        if any(output.output_type == "error" for output in cell.get("outputs", []))
    )
    notice = _notice("This data cannot support the next part", f"{reason}\n\n{THE_REST}")
    rest = [cell for cell in cells[failed + 1 :] if ANY_DATA in _tags(cell)]
    notebook.cells = [*cells[:failed], notice, *rest]
    return notebook


def has_cells_to_run(notebook: NotebookNode) -> bool:
    return any(cell.get("execution_count", 0) is None for cell in notebook.cells)


def _add_summaries(notebook: NotebookNode, summaries: list[str], first: bool) -> None:
    """The user's own results come straight after the title, and simulated ones last."""
    new = nbformat.v4
    outputs = [new.new_output("display_data", {"text/html": page}) for page in summaries]
    cells = [
        new.new_markdown_cell("## A summary of this run"),
        new.new_code_cell("summaries", outputs=outputs, metadata={"tags": ["remove-input"]}),
    ]
    if first:
        title, _, rest = notebook.cells[0].source.partition("\n")
        notebook.cells[0].source = f"## About this book\n{rest}"
        notebook.cells[:0] = [new.new_markdown_cell(title), *cells]
    else:
        notebook.cells += cells


def _show_parameters(notebook: NotebookNode, settings: Settings) -> None:
    """Write this run's values into the parameters cell, but never a path."""

    def line(found: re.Match[str]) -> str:
        value = getattr(settings, found[1], None)
        if isinstance(value, Path):
            return f"{found[1]} = ...  # given for this run; the path is kept off the page"
        if value is None or value == ():
            return found[0]
        return f"{found[1]} = {json.dumps(value, ensure_ascii=False, default=str)}{found[2]}"

    for cell in notebook.cells:
        if "parameters" in _tags(cell):
            cell.source = re.sub(r"(?m)^(\w+) = None(.*)", line, cell.source)
            options = ", ".join(f"{name}={value!r}" for name, value in settings.network.items())
            cell.source = cell.source.replace("SimpleNamespace()", f"SimpleNamespace({options})")


def _shareable(notebook: NotebookNode) -> NotebookNode:
    """Without papermill's parameters or anything logged, where a path or a value could show."""
    notebook.metadata.pop("papermill", None)
    notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in _tags(cell)]
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return notebook


def _tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def _notice(title: str, text: str) -> NotebookNode:
    return nbformat.v4.new_markdown_cell(f"```{{admonition}} {title}\n:class: warning\n{text}\n```")

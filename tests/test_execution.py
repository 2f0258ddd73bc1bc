import json
import sys

import nbformat
import pytest

from deeprlib.book.execution import execute
from deeprlib.errors import UserError


def run(folder, code, *more):
    cells = [nbformat.v4.new_code_cell("config = None", metadata={"tags": ["parameters"]})]
    kernel = {"name": "python3", "language": "python", "display_name": "Python"}
    cells.append(nbformat.v4.new_code_cell(code))
    cells += more
    folder.mkdir(exist_ok=True)
    notebook = folder / "01_one.ipynb"
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), notebook)
    execute(notebook, folder / "one", folder / "settings.yml", folder)
    return nbformat.read(folder / "one" / notebook.name, 4).cells[-1].outputs[0].text.strip()


def test_a_chapter_runs_in_this_python_whatever_kernels_are_installed(tmp_path, monkeypatch):
    other = tmp_path / "kernels" / "python3"
    other.mkdir(parents=True)
    (other / "kernel.json").write_text(json.dumps({"argv": ["gone"], "display_name": "Old"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    assert run(tmp_path / "out_{site}", "import sys; print(sys.executable)") == sys.executable


def test_a_chapter_that_its_data_stops_still_runs_the_cells_for_any_data(tmp_path):
    cell = nbformat.v4.new_code_cell
    stop = cell("from deeprlib.errors import Unsupported; raise Unsupported('Too few.')")
    kept = cell("print(early)", metadata={"tags": ["any-data"]})
    assert run(tmp_path, "early = 7", stop, cell("1 / 0"), kept) == "7"
    page = (tmp_path / "one" / "01_one.ipynb").read_text()
    assert "Too few." in page and "1 / 0" not in page


def test_a_killed_chapter_gets_advice(tmp_path):
    with pytest.raises(UserError, match="want of memory"):
        run(tmp_path, "import os; os._exit(9)")

import ast
import re
import subprocess
import sys

import jupytext
import papermill
import pytest

from deeprlib.book.handouts import BLANK, write_handouts
from deeprlib.book.runner import chapters
from deeprlib.errors import UserError
from deeprlib.paths import BOOK, DATA


@pytest.mark.parametrize("notebook", chapters().values(), ids=chapters())
def test_each_notebook_is_its_script_without_outputs(notebook):
    twin, script = jupytext.read(notebook), jupytext.read(notebook.with_suffix(".py"))
    cells = [
        [(cell.cell_type, cell.source, cell.metadata.get("tags")) for cell in one.cells]
        for one in (twin, script)
    ]
    assert cells[0] == cells[1], "run `make notebooks`"
    assert not any(cell.get("outputs") for cell in twin.cells)


def code_cells(notebook):
    """Each cell's code without its imports, and whether the page hides it. Not the solutions."""
    for cell in jupytext.read(notebook).cells:
        tags = set(cell.metadata.get("tags", []))
        if cell.cell_type == "code" and "solution" not in tags:
            lines = cell.source.splitlines()
            kept = [n for n in ast.parse(cell.source).body if "Import" not in type(n).__name__]
            code = [line for n in kept for line in lines[n.lineno - 1 : n.end_lineno] if line]
            yield code, bool(tags & {"remove-input", "hide-input", "remove-cell"})


@pytest.mark.parametrize("name", [name for name in chapters() if name != "introduction"])
def test_a_chapter_shows_its_analysis(name):
    cells = list(code_cells(chapters()[name]))
    shown, hidden = ([x for code, hid in cells if hid == h for x in code] for h in (False, True))
    assert len(shown) >= 2 * len(hidden)
    analysis = r"\.(fit|compare|score|lead|calibration|predict\w*|estimates)\(|\] - \w+\[.*\)\["
    assert [line for line in hidden if re.search(analysis, line)] == []


@pytest.mark.parametrize("notebook", chapters().values(), ids=chapters())
def test_cells_for_any_data_use_no_name_from_a_cell_that_data_can_stop(notebook):
    kept, may_have_stopped = [], False
    for cell in jupytext.read(notebook).cells:
        if cell.cell_type == "code":
            stoppers = r"say_unsupported\(|require_enough\(|Task\(study,|\(study, task_names"
            may_have_stopped |= bool(re.search(stoppers, cell.source))
            if "any-data" in cell.metadata.get("tags", []) or not may_have_stopped:
                kept.append(cell.source)
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--select", "F821", "-"]
    found = subprocess.run(command, input="\n".join(kept), capture_output=True, text=True)
    assert found.returncode == 0, found.stdout


def test_a_misspelt_parameter_is_an_error(tmp_path):
    with pytest.raises(papermill.PapermillExecutionError, match="Did you mean 'data'"):
        papermill.execute_notebook(
            chapters()["records"], tmp_path / "out.ipynb", {"dta": str(DATA)}, cwd=tmp_path
        )


def test_student_notebooks_have_no_solutions_and_are_never_overwritten(tmp_path):
    for path in write_handouts(tmp_path):
        teacher, student = (jupytext.read(p).cells for p in (BOOK / "chapters" / path.name, path))
        pairs = zip(teacher, student, strict=True)
        answers = [s.source for t, s in pairs if "solution" in t.metadata.get("tags", [])]
        assert len(answers) >= 2
        assert set(answers) == {BLANK}
        assert not any(re.search("{(doc|cite|term)", cell.source) for cell in student)
    with pytest.raises(UserError, match="someone's answers"):
        write_handouts(tmp_path)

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
        assert not any("{doc}" in cell.source or "{cite" in cell.source for cell in student)
    with pytest.raises(UserError, match="someone's answers"):
        write_handouts(tmp_path)

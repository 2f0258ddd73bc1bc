import jupytext
import papermill
import pytest

from deeprlib.paths import DATA
from deeprlib.study.runner import chapters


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

import pytest

from deeprlib.paths import BOOK
from deeprlib.study.contenders import PLUS
from deeprlib.study.public import unseen_panels
from deeprlib.study.recorded import UNSEEN, Record
from deeprlib.study.session import Study
from deeprlib.study.settings import Settings

MEPS = BOOK.parent / "shared" / "data" / "meps"


@pytest.mark.skipif(not MEPS.is_dir(), reason="the MEPS files are not beside the checkout")
def test_the_recorded_headline_is_what_the_code_gives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    task = unseen_panels(Study("test", Settings(data=MEPS)))
    panels = task.cohort.rows["patient_id"].str.extract(r"^(\d+)").cast(int)
    train, dev, test = task.cohort.split
    assert max(panels[train].max(), panels[dev].max()) < panels[test].min()
    found = task.compare({PLUS: task.contenders()[PLUS]})[PLUS]["auroc"]
    record = Record.read()
    assert len(test) == record.size(UNSEEN)[0]
    # Other processors round differently, which moves the training a little.
    assert found == pytest.approx(record.estimates(UNSEEN)["deepr_plus"], abs=0.003)

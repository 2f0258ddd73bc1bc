import pytest

from deeprlib.experiments.public import later_panels
from deeprlib.experiments.public_data import PublicData
from deeprlib.experiments.recorded import LATER_PANELS, Record
from deeprlib.paths import BOOK
from deeprlib.study.contenders import PLUS
from deeprlib.study.session import Study
from deeprlib.study.settings import Settings

MEPS = BOOK.parent / "shared" / "data" / "meps"


@pytest.mark.skipif(not MEPS.is_dir(), reason="the MEPS files are not beside the checkout")
def test_a_recorded_result_is_what_the_code_gives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    task = later_panels(PublicData(Study("test", Settings()), MEPS.parent).early_meps)
    panels = task.cohort.rows["patient_id"].str.extract(r"^(\d+)").cast(int)
    train, dev, test = task.cohort.split
    assert max(panels[train].max(), panels[dev].max()) < panels[test].min()
    found = task.compare({PLUS: task.care_models()[PLUS]})[PLUS]["auroc"]
    record = Record.read()
    assert len(test) == record.size(LATER_PANELS)[0]
    # This is one of the seeds whose mean was recorded.
    assert found == pytest.approx(record.estimates(LATER_PANELS)["deepr_plus"], abs=0.006)


def test_the_record_has_five_seeds_and_both_bags_of_words():
    record = Record.read()
    assert len(record.about["settings"]["seeds"]) >= 5
    for design in ("paper", "prospective"):
        for study in record.studies(design):
            found = record.estimates(study, design)
            better = max(found["bow_lr"].value, found["bow_binary"].value)
            lead = found["cnn"].value - better
            assert record.lead(study, design).value == pytest.approx(lead, abs=1e-5)

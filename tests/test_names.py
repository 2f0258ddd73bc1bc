import pytest

from deeprlib.records import names
from deeprlib.records.names import code_chapter, code_name


@pytest.mark.parametrize(
    ("kind", "system", "code", "part", "chapter"),
    [
        ("diagnosis", "icd10", "I50", "Heart failure", "Circulatory"),
        ("diagnosis", "icd10", "I5023", "systolic", "Circulatory"),
        ("diagnosis", "icd10", "O82", "caesarean", "Pregnancy"),
        ("diagnosis", "icd10", "Z3A", "gestation", "Health status"),
        ("diagnosis", "icd10", "E119", "Type 2 diabetes", "Endocrine"),
        ("diagnosis", "icd9", "428", "Heart failure", "Circulatory"),
        ("diagnosis", "icd9", "25000", "Diabetes", "Endocrine"),
        ("diagnosis", "icd9", "531", "astric ulcer", "Digestive"),
        ("diagnosis", "icd9", "765", "short gestation", "Perinatal"),
        ("diagnosis", "icd9", "802", "Fracture of face bones", "Injury"),
        ("diagnosis", "icd9", "V27", "delivery", "Health status"),
        ("diagnosis", "icd9", "E880", "fall", "External causes"),
        ("procedure", "icd10", "0SR", "Replacement: lower joints", "Musculoskeletal"),
        ("procedure", "icd10", "0DTJ4ZZ", "Appendix", "Digestive"),
        ("procedure", "icd9", "36", "heart", "Circulatory"),
        ("procedure", "icd9", "3995", "Hemodialysis", "Circulatory"),
    ],
)
def test_names_and_chapters(kind, system, code, part, chapter):
    assert part in code_name(kind, system, code)
    assert code_chapter(kind, system, code) == chapter


@pytest.mark.parametrize(("kind", "system"), list(names.RELEASES))
def test_every_category_and_block_is_named(kind, system):
    for code in names._release(kind, system)[1]:
        length = 3
        if system == "icd9":
            length = 2 if kind == "procedure" else 3 + code.startswith("E")
        assert code_name(kind, system, code[:length]), code
        assert code_chapter(kind, system, code[:length]), code


def test_no_icd9_group_borrows_the_name_of_a_code_under_it():
    groups = {
        code[:n]
        for code in names.full_codes("diagnosis", "icd9")
        for n in range(3 + (code[0] == "E"), len(code))
    }
    assert groups <= names._table("icd9_categories").keys()


@pytest.mark.parametrize(
    "key",
    [
        ("medication", "ndc", "123"),
        ("procedure", "achi", "13100"),
        ("diagnosis", "icd10", ""),
        ("diagnosis", "icd10", "428"),
        ("diagnosis", "icd9", "I50"),
    ],
)
def test_unknown_codes_have_no_name(key):
    assert code_name(*key) is None
    assert code_chapter(*key) is None

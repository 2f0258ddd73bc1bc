"""The long tail of incidental diagnoses, drawn from the ICD-10 or the ICD-9 list."""

import re
from collections import defaultdict
from functools import cache
from zlib import crc32

import numpy as np

from deeprlib.records.names import full_codes, who_icd10
from deeprlib.records.simulator import tables

# Ranges open to all still hold single codes for one sex or one time of life.
RESTRICTED = re.compile(
    r"male|ovar|uter|vagin|vulv|cervix|testi[cs]|prostat|peni[sl]|scrot|genital org|breast|orchi"
    r"|pregnan|puerper|obstet|postpartum|menop|menstr|oophor|neonat|newborn|infan|juvenile|senil",
    re.IGNORECASE,
)
# Only a diagnosis may bring the claims profile's target diseases, or their complications.
TARGETS = re.compile(r"diabet|heart failure|cardiomyopathy|insulin", re.IGNORECASE)
TABLES = {"icd10": "tail", "icd9": "claims/tail"}


def _names(system: str) -> dict[str, str]:
    if system == "icd10":
        return who_icd10()
    return {
        code: name
        for code, name in full_codes("diagnosis", "icd9").items()
        if not TARGETS.search(name)
    }


@cache
def _ranges(system: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """The codes of each range and their chances: Zipf over categories, then within each."""
    names = _names(system)
    parents = {code[:-1] for code in names}
    leaves = defaultdict(list)
    for code in sorted(names.keys() - parents, reverse=True):  # "unspecified" first
        leaves[code[:3]].append(code)
    ranges = []
    for first, last, sex in tables.read(TABLES[system]).select("first", "last", "sex").rows():
        # A hash ranks the categories, so that every seed has the same common ones.
        inside = sorted((c for c in leaves if first <= c <= last), key=lambda c: crc32(c.encode()))
        groups = [
            [c for c in leaves[k] if sex or not RESTRICTED.search(f"{names.get(k)} {names[c]}")]
            for k in inside
        ]
        groups = [group for group in groups if group]
        shares = tables.zipf(len(groups), offset=3)
        chances = [share * tables.zipf(len(g)) for share, g in zip(shares, groups, strict=True)]
        ranges.append((np.concatenate(groups), np.concatenate(chances)))
    return ranges


def codes(system: str = "icd10") -> list[str]:
    return [code for names, _ in _ranges(system) for code in names.tolist()]


def draw(
    female: np.ndarray, age: np.ndarray, rng: np.random.Generator, system: str = "icd10"
) -> np.ndarray:
    """For each person, the position in `codes()` of one that suits their sex and age."""
    weights = tables.by_sex_and_age(tables.read(TABLES[system]), "weight").astype(float)
    # All the distributions lie end to end, each of length 1, so that one search serves all.
    edges = (weights / weights.sum(axis=2, keepdims=True)).cumsum()
    group = female * weights.shape[1] + age
    chosen = (
        np.searchsorted(edges, group + rng.uniform(1e-9, 1 - 1e-9, len(age))) % weights.shape[2]
    )
    edges = np.concatenate([chances for _, chances in _ranges(system)]).cumsum()
    return np.searchsorted(edges, chosen + rng.uniform(1e-9, 1 - 1e-9, len(age)))

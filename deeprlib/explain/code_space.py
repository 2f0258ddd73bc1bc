"""Where codes lie in the embedding, before and after training (Deepr, section V-B)."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.preprocessing import normalize

from deeprlib.evaluation.metrics import Estimate
from deeprlib.explain.similarity import nearest_others, nearest_words
from deeprlib.models.classifier import DeeprClassifier
from deeprlib.models.word2vec import WordVectors
from deeprlib.records.names import code_chapter
from deeprlib.sentences.words import KIND_PREFIX, parse_word

NEIGHBOURS = 5
# Table II's queries, each in ICD-10 and then in ICD-9.
PAPER_QUERIES = {
    "caesarean delivery": ("dx10:O82", "dx9:6697"),
    "type 2 diabetes": ("dx10:E11", "dx9:25000"),
    "atrial fibrillation": ("dx10:I48", "dx9:4273"),
}


@dataclass(frozen=True, eq=False, repr=False)
class CodeSpace:
    """Codes of one kind, commonest first. Row `i` of each array is the vector of `words[i]`."""

    words: list[str]
    word2vec: np.ndarray
    trained: np.ndarray

    def __len__(self) -> int:
        return len(self.words)

    def first(self, codes: int) -> CodeSpace:
        return CodeSpace(self.words[:codes], self.word2vec[:codes], self.trained[:codes])

    @property
    def chapters(self) -> list[str | None]:
        return [code_chapter(*code) if (code := parse_word(w)) else None for w in self.words]

    def self_cosines(self) -> np.ndarray:
        """The cosine between each code's vector before training and after."""
        return (normalize(self.word2vec) * normalize(self.trained)).sum(axis=1)

    def neighbours_kept(self, k: int = NEIGHBOURS) -> float:
        """The share of each code's `k` nearest by word2vec that are still so after training."""
        before, after = (nearest_others(vectors, k) for vectors in (self.word2vec, self.trained))
        return float((before[:, :, None] == after[:, None, :]).any(axis=2).mean())


def code_spaces(
    model: DeeprClassifier, word2vec: WordVectors, words: Iterable[str]
) -> dict[str, CodeSpace]:
    """The codes among `words` that have both vectors, by kind. A kind with none is left out."""
    trained = dict(zip(model.vocabulary_.words, model.embeddings_, strict=True))
    kinds: dict[str, list[str]] = {kind: [] for kind in KIND_PREFIX}
    for word in words:
        if (code := parse_word(word)) and word in trained and word in word2vec:
            kinds[code[0]].append(word)
    return {
        kind: CodeSpace(
            found, np.array([word2vec[w] for w in found]), np.array([trained[w] for w in found])
        )
        for kind, found in kinds.items()
        if found
    }


def chapter_agreement(
    vectors: np.ndarray, chapters: Sequence[str | None], k: int = NEIGHBOURS, seed: int = 0
) -> tuple[float, Estimate] | None:
    """The share of codes' `k` nearest that are in their own chapter, and that share by chance.

    Chance comes with the range of 95% of shuffles of the chapters among the codes. Codes without
    a chapter take no part; None if that leaves too few, or one chapter only.
    """
    known = [row for row, chapter in enumerate(chapters) if chapter]
    _, number, sizes = np.unique(
        [str(chapters[row]) for row in known], return_inverse=True, return_counts=True
    )
    if len(known) <= k + 1 or len(sizes) < 2:
        return None
    neighbours, random = nearest_others(vectors[known], k), np.random.default_rng(seed)

    def share(chapter: np.ndarray) -> float:
        return float((chapter[neighbours] == chapter[:, None]).mean())

    shuffles = [share(random.permutation(number)) for _ in range(500)]
    chance = (sizes * (sizes - 1)).sum() / (len(known) * (len(known) - 1))
    return share(number), Estimate(float(chance), *np.percentile(shuffles, [2.5, 97.5]).tolist())


def find_code(query: str, words: Sequence[str]) -> str | None:
    """The word for a code such as `I50.9` or `dx10:I50`, or None.

    Failing the code itself, an ICD code finds the group it was cut to, or else the first of
    `words` that it is the group of.
    """
    query = query.strip()
    codes = {word: code for word in words if (code := parse_word(word))}
    if (spelled := parse_word(query)) and query not in {code[2] for code in codes.values()}:
        codes = {word: code for word, code in codes.items() if code[:2] == spelled[:2]}
        query = spelled[2]
    plain = query.replace(".", "").upper()

    def distance(kind: str, system: str, code: str) -> int | None:
        if system not in ("icd9", "icd10") or kind == "medication":
            return 0 if code.casefold() == query.casefold() else None
        # In ICD-9 only the dot tells the procedure 42.8 from the diagnosis 428.
        block = (kind, system) == ("procedure", "icd9")
        if "." in query and block != (query.index(".") == 2):
            return None
        if code == plain:
            return 0
        if plain.startswith(code) and (not block or spelled or "." in query):
            return 1
        return 2 if code.startswith(plain) and len(plain) >= (2 if block else 3) else None

    found = {word: far for word, code in codes.items() if (far := distance(*code)) is not None}
    return min(found, key=found.__getitem__, default=None)


def paper_queries(spaces: Mapping[str, CodeSpace]) -> tuple[list[str], list[str]]:
    """Table II's words, with common codes for any that are absent, and the absent ones' names."""
    words = [word for space in spaces.values() for word in space.words]
    found = {
        name: next((word for code in codes if (word := find_code(code, words))), None)
        for name, codes in PAPER_QUERIES.items()
    }
    chosen = list(dict.fromkeys([*filter(None, found.values()), *words]))
    return chosen[: len(found)], [name for name, word in found.items() if word is None]


def nearest_codes(
    word: str, spaces: Mapping[str, CodeSpace], k: int = NEIGHBOURS
) -> dict[str, list[tuple[str, float]]]:
    """For each kind, the `k` codes nearest to `word` after training, with their cosines."""
    (vector,) = (s.trained[s.words.index(word)] for s in spaces.values() if word in s.words)
    return {
        kind: nearest_words(
            vector, {w: v for w, v in zip(s.words, s.trained, strict=True) if w != word}, k
        )
        for kind, s in spaces.items()
    }

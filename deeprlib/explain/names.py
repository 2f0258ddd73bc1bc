"""Words in plain language."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Self

from deeprlib.records.names import code_chapter, code_name
from deeprlib.sentences.features import BANDED, feature_of
from deeprlib.sentences.vocabulary import RAREWORD
from deeprlib.sentences.words import GAP_WORDS, TRANSFER, parse_word

MARKERS = (
    {TRANSFER: "transfer", RAREWORD: "a rare code"}
    | {word: f"gap of {word.removesuffix('m').replace('-', ' to ')} months" for word in GAP_WORDS}
    | {"stay:any": "a stay", "sex:F": "female", "sex:M": "male"}
)
CARE = {
    "stay": "{} stay",
    "visit": "{} visit",
    "nights": "stay of {} nights",
    "age": "aged {}",
    "months-observed": "observed for {} months",
}
FAMILIES = {
    "": "earlier stays and rare codes",
    "dx": "diagnoses",
    "px": "procedures",
    "rx": "medications",
    "st": "stays",
    "ni": "stays",
    "vi": "visits",
}


@dataclass(frozen=True)
class Names:
    """A data set's `own` names, by kind, system and code, come before the built-in lists."""

    own: Mapping[tuple[str, ...], str] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Iterable[tuple[str, ...]]) -> Self:
        return cls({row[:3]: row[3] for row in rows})

    def word(self, word: str) -> str:
        """The name of a word's code, or the bare code if it has no known name."""
        prefix, _, value = word.rpartition(":")
        if name := feature_of(word):
            kind = "is known" if value == "*" else f"{'in band ' * word.startswith(BANDED)}{value}"
            return f"{name} {kind}".replace("_", " ")
        if value == "*":
            return f"number of {FAMILIES.get(prefix[:2], prefix)}"
        if prefix in CARE and word not in MARKERS:
            return CARE[prefix].format(value)
        if parsed := parse_word(word):
            bare = parsed[2].replace("_", " ").lower() if parsed[0] == "medication" else parsed[2]
            return self._known(parsed) or bare
        return MARKERS.get(word, word)

    def label(self, word: str) -> str:
        """A word's name, followed by its code if that is something else."""
        name, parsed = self.word(word), parse_word(word)
        return f"{name} ({parsed[2]})" if parsed and self._known(parsed) else name

    def motif(self, words: str) -> str:
        runs = [(self.label(word), len(list(run))) for word, run in groupby(words.split())]
        return " + ".join(name if times == 1 else f"{times} × {name}" for name, times in runs)

    def _known(self, code: tuple[str, str, str]) -> str | None:
        return self.own.get(code) or code_name(*code)


def motif_chapters(words: str) -> set[str]:
    """The ICD chapters of a motif's diagnoses."""
    codes = [parsed for word in words.split() if (parsed := parse_word(word))]
    return {name for code in codes if code[0] == "diagnosis" and (name := code_chapter(*code))}

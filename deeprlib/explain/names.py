"""Words in plain language."""

from deeprlib.records.names import code_name
from deeprlib.sentences.vocabulary import RAREWORD
from deeprlib.sentences.words import GAP_WORDS, TRANSFER, parse_word

MARKERS = {TRANSFER: "transfer", RAREWORD: "a rare code"} | {
    word: f"gap of {word.removesuffix('m').replace('-', ' to ')} months" for word in GAP_WORDS
}


def word_name(word: str) -> str:
    """The name of a word's code, or the bare code if it has no known name."""
    if parsed := parse_word(word):
        return code_name(*parsed) or parsed[2]
    return MARKERS.get(word, word)

"""A model on disk, as JSON and arrays, with no pickle. Later releases must open it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.special import expit

from deeprlib.cohorts.moments import Moment
from deeprlib.cohorts.onset import OnsetRules
from deeprlib.cohorts.readmission import READMISSION_DAYS
from deeprlib.errors import UserError
from deeprlib.explain.contributions import Explainer
from deeprlib.explain.names import Names
from deeprlib.models.classifier import DeeprClassifier
from deeprlib.models.counting import CountingPath
from deeprlib.models.fast.network import Network
from deeprlib.records.tables import Records
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.sequencing import Sequencing
from deeprlib.sentences.vocabulary import Vocabulary
from deeprlib.sentences.words import parse_word
from deeprlib.study.output import replacing

FORMAT_VERSION = 2
NETWORK = "network."
FILES = CARD, WEIGHTS, PATIENTS = "model.json", "weights.npz", "patients.npy"


def refusal_file(folder: Path) -> Path:
    """Where a run that saved no model in `folder` says why."""
    return folder.with_name(f"{folder.name}.not_saved.txt")


class Card(BaseModel):
    """All of a saved model but its numbers."""

    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_inf_nan="strings")

    format_version: int = FORMAT_VERSION
    task: str
    outcome: str
    model: Literal["cnn", "deepr_plus"]
    simulated: bool
    sequencing: Sequencing
    onset: OnsetRules | None
    history_days: int | None  # how far back an onset model's training inputs reached
    sources: dict[str, float]  # the share of training patients with each kind of record or column
    needs: tuple[str, ...]  # those that the risks depend on
    groups: tuple[tuple[str, str, str, str], ...]  # rows of `Records.groups`
    slope: float  # the calibration, applied to the log odds
    intercept: float
    activation: Literal["relu", "tanh"]
    max_words: int | None
    half_lives: tuple[float, ...] | None
    vocabulary: tuple[str, ...]
    names: dict[str, str]  # of those words that the training data itself named
    horizon_days: int = READMISSION_DAYS  # how long after a prediction its outcome is settled
    moment: Moment | None = None  # of a user's own outcome, if it follows a stay or a visit
    # What a validation compares with. Format 1 did not record these.
    data_name: str = ""
    rate: float | None = None
    unknown: float | None = None  # the share of new patients' codes that the model does not know
    codes: dict[str, float] = {}  # the share of training rows with each common code

    def names_with(self, records: Records) -> Names:
        own = [(*code, name) for word, name in self.names.items() if (code := parse_word(word))]
        return Names.of([*records.names.rows(), *own])


@dataclass(frozen=True)
class SavedModel:
    card: Card
    explainer: Explainer
    learned_from: np.ndarray | None = None  # `fingerprints` of patients

    def risks(self, sentences: Sentences) -> np.ndarray:
        odds = self.explainer.model.decision_function(sentences)
        return expit(self.card.slope * odds + self.card.intercept)

    def save(self, folder: Path | str) -> None:
        explainer, model = self.explainer, self.explainer.model
        arrays: dict[str, Any] = {NETWORK + name: value for name, value in model.weights_.items()}
        arrays |= {"filter_widths": model.filter_widths_, "usual": explainer.usual}
        if model.counting_:
            arrays |= {"counting": model.counting_.weights, "usual_counts": explainer.usual_counts}
        with (
            replacing(Path(folder, CARD)) as card,
            replacing(Path(folder, WEIGHTS)) as weights,
        ):
            np.savez_compressed(weights, allow_pickle=False, **arrays)
            card.write_text(self.card.model_dump_json(indent=1) + "\n", "utf-8")
        if self.learned_from is not None:
            with replacing(Path(folder, PATIENTS)) as partial, partial.open("wb") as file:
                np.save(file, np.unique(self.learned_from, axis=0), allow_pickle=False)

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        folder = Path(folder)
        if not (folder / CARD).is_file():
            if folder.name and refusal_file(folder).is_file():
                raise UserError(refusal_file(folder).read_text("utf-8").strip())
            raise UserError(
                f"{folder} holds no saved model. Give a task's folder, such as "
                "out/private/models/readmission."
            )
        try:
            fields = json.loads((folder / CARD).read_bytes())
            if fields["format_version"] not in range(1, FORMAT_VERSION + 1):
                raise UserError(
                    f"The model in {folder} has format {fields['format_version']}, and this "
                    f"release reads up to {FORMAT_VERSION}. Upgrade deeprlib."
                )
            card = Card(**(_from_format_1(fields) if fields["format_version"] == 1 else fields))
            known = np.load(folder / PATIENTS) if (folder / PATIENTS).exists() else None
            with np.load(folder / WEIGHTS, allow_pickle=False) as arrays:
                return cls(card, _explainer(card, dict(arrays)), known)
        except UserError, PermissionError:
            raise
        except Exception as error:  # a damaged archive raises whatever its decoder meets first
            cause = str(error).partition("\n")[0]
            raise UserError(
                f"The model in {folder} is damaged ({cause}). Copy it again, or train it anew."
            ) from None


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Format 1 counted only whole kinds of record. Add what else its card gives away."""
    sources, words = fields["sources"], set(fields["vocabulary"]) - {"visit:other", "stay:any"}
    # A word shows that some patients had its column, and not how many; `unplanned` is all or none.
    columns = {
        "age:": ("`birth`", 0.5),
        "sex:": ("`sex`", 0.5),
        "visit:": ("`setting` for visits", 0.5 if "visit:other" in fields["vocabulary"] else 1.0),
        "stay:": ("`unplanned`", 1.0),
    }
    more = dict(of for start, of in columns.items() if any(w.startswith(start) for w in words))
    only_stays = fields["sequencing"]["style"] == "deepr" or (
        sources.get("visits outside hospital") == 0
    )
    if only_stays and "diagnoses" in fields["needs"]:
        more["diagnoses for the latest stays"] = sources["diagnoses"]
    needs = [*fields["needs"], *more]
    return fields | {"format_version": 2, "sources": sources | more, "needs": needs}


def _explainer(card: Card, arrays: dict[str, np.ndarray]) -> Explainer:
    weights = {k.removeprefix(NETWORK): v for k, v in arrays.items() if k.startswith(NETWORK)}
    # The compiled loops trust their indices.
    if {len(weights[k]) for k in ("embedding", "fixed", "table") if k in weights} != {
        len(card.vocabulary)
    }:
        raise ValueError("its two files belong to different models")
    model = DeeprClassifier(max_words=card.max_words, half_lives=card.half_lives)
    model.classes_, model.vocabulary_ = np.arange(2), Vocabulary(card.vocabulary)
    model.network_ = Network(weights, arrays["filter_widths"], card.activation)
    model.counting_ = None
    if card.half_lives is not None:
        model.counting_ = CountingPath(card.half_lives, arrays["counting"])
    return Explainer(model, arrays["usual"], arrays.get("usual_counts"))

"""What Che et al. conclude, as tests on paired differences."""

from collections.abc import Iterator
from typing import Any

from deeprlib.evaluation.metrics import Scores
from deeprlib.evaluation.verdicts import verdict
from deeprlib.study.comparison import Comparison
from deeprlib.study.onset import BINARY, BOW, CNN, RELU, SHUFFLED

CLOSE = 0.02  # what "among the best", "barely" and "comparable" are taken to allow
POOLED_LR = ("pooled_lr", "W2v-All")
BASELINES = [
    (f"{kind}_{model}", inputs)
    for kind, inputs in (("bow", "BofW"), ("pooled", "W2v-All"))
    for model in ("lr", "svm", "rf")
] + [BINARY]


def judged(
    disease: str, claim: str, differences: list[Scores], above: float = 0, metric: str = "auroc"
) -> dict[str, Any]:
    estimates = [difference[metric] for difference in differences]
    return {
        "disease": disease,
        "the paper's claim": claim,
        "least favourable difference": min(estimates),
        "verdict": verdict(*estimates, above=above),
    }


def onset_claims(disease: str, result: Comparison) -> Iterator[dict[str, Any]]:
    """The claims of sections 2.2, 3.1.2, 3.2.1, 3.2.2 and 4."""
    leads = [result[CNN] - result[baseline] for baseline in BASELINES]
    lr, svm, forest = (
        result[f"pooled_{model}", "W2v-All"] - result[f"bow_{model}", "BofW"]
        for model in ("lr", "svm", "rf")
    )
    lr = min(lr, result[POOLED_LR] - result[BINARY], key=lambda gain: gain["auroc"])
    structure = result[CNN] - result[POOLED_LR]
    if disease == "diabetes":
        yield judged(disease, "The network beats every baseline", leads)
        yield judged(disease, "The network adds more than word2vec does", [structure - lr])
    elif disease == "heart failure":
        yield judged(disease, "The network is among the best", leads, -CLOSE)
        yield judged(disease, "Word2vec adds more than the network does", [lr - structure])
    other_inputs = [result[CNN] - result["cnn", inputs] for inputs in ("Rand", "Raw")]
    yield judged(disease, "The network does best on word2vec input", other_inputs)
    one_width = result[CNN] - result["cnn", "W2v one width"]
    yield judged(disease, "Several widths beat one", [one_width])
    yield judged(disease, "Tanh beats ReLU", [result[CNN] - result[RELU]])
    yield judged(disease, "The order of events helps", [result[CNN] - result[SHUFFLED]])
    yield judged(disease, "Word2vec helps both linear models", [lr, svm])
    no_gain = Scores(-forest.draws)
    yield judged(disease, "The forest loses little without word2vec", [no_gain], -CLOSE)
    summed = result["pooled_lr", "W2v-Sum"]
    rivals = [summed - result[key] for key in (("pooled_lr", "Rand-Sum"), BOW, BINARY)]
    yield judged(disease, "Summed word2vec beats random vectors and bag of words", rivals)


def early_claims(disease: str, results: dict[int, Comparison]) -> Iterator[dict[str, Any]]:
    """The claims of section 3.2.3. `results` is by hold-off, with every baseline at 0 days."""
    if not {0, 180} <= set(results):
        return
    now, early = results[0], results[180][CNN]
    yield judged(disease, "AUROC falls from 0 to 180 days", [now[CNN] - early])
    leads = [early - now[baseline] for baseline in BASELINES]
    yield judged(disease, "At 180 days it is comparable with baselines at 0", leads, -CLOSE)
    if disease == "diabetes":
        claim = "At 180 days its accuracy beats every baseline's at 0"
        yield judged(disease, claim, leads, metric="accuracy")

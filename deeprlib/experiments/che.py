"""The models of Che et al., by the names in their tables, and their conclusions as tests."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from deeprlib.evaluation.metrics import Scores, verdict
from deeprlib.models import baselines
from deeprlib.study.comparison import Comparison, Key
from deeprlib.study.tasks import Task
from deeprlib.study.tuning import Candidate

NETWORK_INPUTS: dict[str, dict[str, Any]] = {
    "W2v": {"embedding": "fixed"},
    "Rand": {"embedding": "trained"},
    "Raw": {"embedding": "one_hot"},
    "W2v fine-tuned": {"embedding": "trained"},
    "W2v fixed and fine-tuned": {"embedding": "both"},
    "W2v one width": {"embedding": "fixed"},
    "W2v with ReLU": {"embedding": "fixed", "activation": "relu"},
    "W2v shuffled": {"embedding": "fixed"},
}
POOLINGS = {
    "Rand-Sum": ("sum",),
    "W2v-Ave": ("mean",),
    "W2v-Sum": ("sum",),
    "W2v-Max": ("max",),
    "W2v-All": ("sum", "min", "max"),
}
CNN, BOW, BINARY = ("cnn", "W2v"), ("bow_lr", "BofW"), ("bow_binary", "binary BofW")
RELU, SHUFFLED = ("cnn", "W2v with ReLU"), ("cnn", "W2v shuffled")
CLOSE = 0.02  # what "among the best", "barely" and "comparable" are taken to allow
POOLED_LR = ("pooled_lr", "W2v-All")
BASELINES = [
    (f"{kind}_{model}", inputs)
    for kind, inputs in (("bow", "BofW"), ("pooled", "W2v-All"))
    for model in ("lr", "svm", "rf")
] + [BINARY]


def che_model(task: Task, model: str, inputs: str) -> Candidate:
    """`model` is cnn, bow_binary, or bow_ or pooled_ before lr, svm or rf."""
    size, seed, pretrained = task.study.size, task.study.seed, inputs.startswith("W2v")
    if (model, inputs) in (BOW, BINARY):
        return task.bags_of_words()[model, inputs]
    if model == "cnn":
        network = task.network(pretrained, **NETWORK_INPUTS[inputs])
        if inputs == "W2v one width":  # the narrowest, with as many filters in all
            widths, filters = network.estimator.widths, network.estimator.filters
            network.estimator.set_params(widths=(min(widths),), filters=filters * len(widths))
        if (model, inputs) == SHUFFLED:
            return replace(network, inputs=task.sentences.shuffled(seed))
        return network

    features: baselines.BagOfWords | baselines.PooledVectors = baselines.BagOfWords(task.min_count)
    per_fold = {}
    if inputs in POOLINGS:
        dimension = task.network(False).estimator.embedding_dim
        features = baselines.PooledVectors(POOLINGS[inputs], None, dimension, seed)
        per_fold = {"features__vectors": task.vectors} if pretrained else {}
    if model.endswith("rf"):
        forest = baselines.Forest(features, random_state=seed)
        return Candidate(forest, task.sentences, {"leaf_size": (1, 10)}, per_fold)
    linear, grid = baselines.logistic_regression(), {"model__alpha": size.regression_penalties}
    if model.endswith("svm"):
        # The hinge loss is steeper than the log loss, so the SVM needs a stronger penalty.
        linear = baselines.linear_svm()
        grid = {"model__estimator__C": tuple(0.1 / a for a in size.regression_penalties[::2])}
    return Candidate(baselines.linear_model(features, linear), task.sentences, grid, per_fold)


def che_models(task: Task, keys: list[Key]) -> dict[Key, Candidate]:
    return {key: che_model(task, *key) for key in keys}


def judged(
    disease: str, claim: str, differences: list[Scores], above: float = 0, metric: str = "auroc"
) -> dict[str, Any]:
    estimates = [difference[metric] for difference in differences]
    alike = not above and not any(map(any, estimates))
    return {
        "the paper's claim": f"{claim} ({disease})",
        "verdict": "the settings make them alike" if alike else verdict(*estimates, above=above),
        "least favourable difference": min(estimates),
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

"""Whether a claim survives the evidence."""

from deeprlib.evaluation.metrics import Estimate


def verdict(*differences: Estimate, above: float = 0) -> str:
    """Judge the claim that every one of `differences` exceeds `above`, by their intervals."""
    if all(difference.low > above for difference in differences):
        return "holds"
    if any(difference.high < above for difference in differences):
        return "does not hold"
    return "cannot tell"

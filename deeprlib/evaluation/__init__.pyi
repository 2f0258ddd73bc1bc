from .clinical import FEWEST_BINS, net_benefit, subgroups, top_precision
from .metrics import Estimate, number, score
from .rates import mean_by_patient

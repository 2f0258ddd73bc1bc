from .clinical import net_benefit, subgroups, top_precision
from .metrics import Estimate, number, score
from .rates import mean_by_patient

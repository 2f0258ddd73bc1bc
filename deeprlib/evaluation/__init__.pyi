from .clinical import net_benefit, subgroups, top_precision
from .metrics import Estimate, score
from .rates import mean_by_patient

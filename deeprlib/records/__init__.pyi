from .clean import make_records
from .simulator import simulate

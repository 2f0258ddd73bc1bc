from .comparison import BAGS_OF_WORDS, Trial, run_trials
from .contenders import CARE_LR, LACE, LENGTH, MODEL_NAMES, PLUS, TREES
from .output import write_csv
from .saving import best_model, keep_model
from .session import example_records, open_study, simulated_records
from .tasks import Task, supported_tasks, task_names

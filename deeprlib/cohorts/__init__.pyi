from .episodes import join_episodes, link_stays
from .folds import MIN_PATIENTS, folds_for, rarer_outcome, require_enough
from .matching import balance
from .onset import OnsetRules, onset_cohort
from .readmission import readmission_cohort
from .targets import TARGETS, onsets
from .variations import (
    from_any_time,
    held_off,
    new_to,
    paper_flaws,
    split_by_time,
    washed_out,
)

from .code_space import (
    NEIGHBOURS,
    chapter_agreement,
    code_spaces,
    find_code,
    nearest_codes,
    paper_queries,
)
from .contributions import ABSENT, CORE_SHARE, Explainer, deletion_effects
from .motifs import check_held_out, mine, strongest
from .names import Names, motif_chapters
from .projection import FEWEST_POINTS, MAP_POINTS, map_cells, on_a_border, pca, tsne
from .responses import strongest_excerpt
from .similarity import (
    balanced_rows,
    nearest_rows,
    nearest_words,
    one_row_each,
    rows_of_some_patients,
)
from .windows import occurrences

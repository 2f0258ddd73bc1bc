from .audit import decision_curves, walk_figure
from .data import cohort_flow, histograms, timelines
from .hover import hover_map
from .maps import cell_maps, cluster_map, clustered_chapters, code_maps, main_island, patient_maps
from .motifs import contribution_steps, response_heights
from .network import architecture
from .performance import curves, findings, intervals, learning_curves, trends

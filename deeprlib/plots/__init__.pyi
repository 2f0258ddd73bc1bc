from .audit import decision_curves, walk_figure
from .data import cohort_flow, histograms, timelines
from .hover import CodeMap, hover_map
from .maps import cell_maps, cluster_map, patient_maps
from .motifs import contribution_steps, response_bars
from .network import architecture
from .performance import calibration_plot, curves, intervals, trends
from .style import new_figure, wrapped

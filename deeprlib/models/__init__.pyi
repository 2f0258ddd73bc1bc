from .baselines import bow_lr
from .lace import lace_points
from .presets import che_network
from .word2vec import word_vectors

from .baselines import PooledVectors, bow_lr
from .lace import lace_points
from .presets import che_network
from .sequence_classifier import as_arrays
from .word2vec import word_vectors

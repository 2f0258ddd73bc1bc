from .care import care_timelines
from .corpus import Sentences
from .counts import word_counts, word_table
from .lessons import lessons_from
from .onset import onset_sentences, records_before
from .readmission import MAX_WORDS, readmission_sentences
from .vocabulary import Vocabulary
from .words import GAP_WORDS, with_words

"""The tables of one protocol's results. RESULTS and the report show the same ones."""

from ememe.evaluation.tables.cells import (
    marked,
    marked_if_oracle,
    marked_system,
    system_across_units,
    unit_of,
    with_interval,
)
from ememe.evaluation.tables.details import accuracy_by_length, selected_features, speaker_recalls
from ememe.evaluation.tables.insight import confidence, contrasts, dependences, thresholds, with_confidence
from ememe.evaluation.tables.numbers import best_dimensions, dimension_scores
from ememe.evaluation.tables.raters import rater_tables
from ememe.evaluation.tables.recalls import class_recalls, confusion, feature_types
from ememe.evaluation.tables.records import Section, Table, grouped
from ememe.evaluation.tables.scores import all_scores, leaders, rankings, time_ranking, unit_grids
from ememe.evaluation.tables.units import unit_counts, unit_durations, words_per_chunk

__all__ = [
    "Section",
    "Table",
    "accuracy_by_length",
    "all_scores",
    "best_dimensions",
    "class_recalls",
    "confidence",
    "confusion",
    "contrasts",
    "dependences",
    "dimension_scores",
    "feature_types",
    "grouped",
    "leaders",
    "marked",
    "marked_if_oracle",
    "marked_system",
    "rankings",
    "rater_tables",
    "selected_features",
    "speaker_recalls",
    "system_across_units",
    "thresholds",
    "time_ranking",
    "unit_counts",
    "unit_durations",
    "unit_grids",
    "unit_of",
    "with_confidence",
    "with_interval",
    "words_per_chunk",
]

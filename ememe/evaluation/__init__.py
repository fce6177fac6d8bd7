"""Protocols, scores and the report: how a recipe tests its systems, and what it shows of them.

Stage 2: `protocols` (which uses `leaks` and `splicing`), `census`, and `published`.
Stage 6: `scorer` writes a score folder with `metrics` and `timing`, and `scores` reads it. `sections` groups the
scores by protocol, `importance` examines features, `result_tables` and `figures` show them, and `report` makes the
files with `typesetting`. Stage 7: `export`.

`raters` and `splicing` are for this package alone. Only `protocol_info` is sure to import no pandas.
"""

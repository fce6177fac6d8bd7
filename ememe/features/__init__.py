"""Feature sets: acoustic, pretrained and lexical. A new one is a subclass from `sets` and a line in `registry`.

Others use `featurizer` (the chain's part), `extraction` (`ememe.extract`), `registry`, `sets`, `clips` and
`for_training`. The sets are in `acoustic`, which computes with `frontend`, and in `encoders`, `bow` and `meaning`.
"""

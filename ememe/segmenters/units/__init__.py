"""The ways of cutting speech into the spans that get a label. A new one is a `base.Unit` and a line in `registry`.

`signal` and `words` hold the units. `cutting` applies one to a corpus, and `stored` keeps the result as Kaldi's tables.
"""

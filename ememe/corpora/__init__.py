"""Corpora as tables of recordings, utterances, words and votes. Nothing outside this package knows a corpus.

`corpus` has the tables, and `merging` joins several corpora. `aibo`, `cremad`, `emodb` and `smartkom` each read one
corpus, `custom` the user's own, and `collection` those of the ready models; `common` is what they share. `labels` turns
votes into a span's target, and `synthetic` generates stand-ins. Others may use any of these.

Prediction imports this file, so it imports nothing.
"""

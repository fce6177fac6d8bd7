"""Seeded, speech-like stand-ins for the corpora, each in its own file layout, so that the real readers run.

Others use `generators`, and tests also the `voice` that speaks them.
"""

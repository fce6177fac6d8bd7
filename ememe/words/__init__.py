"""Timed words for audio that nobody has annotated."""

"""Segmenters cut samples into spans of time, by the signal alone."""

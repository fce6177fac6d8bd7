"""Annotation formats that users bring."""

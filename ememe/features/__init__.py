"""Acoustic, linguistic and pretrained features of units."""

"""Protocols, scores, and the tables and report made of them."""

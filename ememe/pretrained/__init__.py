"""Pretrained networks: where their files come from, and where they compute."""

"""Feature sets: acoustic, pretrained and lexical. A new one is a module here and a line in `registry.py`."""

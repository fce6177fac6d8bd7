"""The recogniser: one chain of parts that is trained, stored, and run on corpora, files and streams."""

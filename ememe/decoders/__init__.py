"""Decoders turn scored spans into the final ones: as they are, or as episodes."""

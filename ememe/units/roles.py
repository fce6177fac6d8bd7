"""What a stored span is for, as `utt2role` gives it."""

UNIT = "unit"  # learned from, and tested
WINDOW = "window"  # learned from, and decoded into other spans
REFERENCE = "whole"  # cut with the labels: learned from, and never tested

PIECE = ["piece_start", "piece_end"]  # the columns of what is analysed at once, where a window pools part of that

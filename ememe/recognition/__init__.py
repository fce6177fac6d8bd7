"""The recogniser: fitted, stored, and put to use on files and streams."""

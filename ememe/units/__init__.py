"""Unit schemes cut time spans; label rules give each span a class."""

"""Units, and the rules that label them. A new unit is a module and a line in `registry.py`."""

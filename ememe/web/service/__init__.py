"""`ememe serve`: one process speaks HTTP, and forked workers, which share its model, do the recognition."""

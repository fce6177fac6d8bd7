"""`ememe serve`: one process speaks HTTP, and workers, each with a copy of the model, do the recognition."""

"""The `ememe` command: what is no stage of a recipe."""

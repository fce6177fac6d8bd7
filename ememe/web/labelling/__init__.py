"""`ememe label`: clips are found in the background, and each answer is added to a table."""

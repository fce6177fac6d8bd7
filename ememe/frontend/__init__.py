"""The acoustic front end: frames, their descriptors, and the statistics that pool them."""

"""What runs in a browser or answers one: the timeline page, `ememe label` and `ememe serve`."""

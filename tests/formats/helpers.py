from ememe.formats.textgrid import tiers_text


def textgrid_text(tier, intervals, duration):
    """A TextGrid of one tier."""
    return tiers_text([(tier, intervals)], duration)

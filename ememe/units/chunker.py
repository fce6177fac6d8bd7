"""Syntactic-prosodic chunks (Batliner et al. 2010, section 3.2)."""

import numpy as np
import pandas as pd

from ememe.units.timeline import pauses_before, runs

ALWAYS = ("eot", "s3", "p3", "v2v1")
# The paper's text omits s1, but only with it do the counts of its Table 3 give its 18,216 chunks.
AFTER_PAUSE = ("s1", "s2", "d2", "v1", "v2")


def chunks(words: pd.DataFrame, min_pause: float) -> pd.DataFrame:
    """A word's `boundary` is the one that follows it."""
    before = words["boundary"].shift()
    paused = pauses_before(words) >= min_pause
    return runs(words, np.asarray(before.isin(ALWAYS) | (before.isin(AFTER_PAUSE) & paused)))

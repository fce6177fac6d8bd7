"""Features that another protocol has computed already, for the same spans of the same audio."""

import glob
import os
import shutil
from pathlib import Path

from ememe.recipe.feature_outputs import AcousticOutput
from ememe.recipe.shards import finish_features


def reuse_features(output: AcousticOutput, data: Path) -> Path | None:
    """Make an output from equal features of another protocol below `data`, if there are any. Return their folder."""
    _, *inside_protocol = output.path.relative_to(data).parts
    for other in sorted(data.glob(os.path.join("*", *map(glob.escape, inside_protocol)))):
        if other != output.path and output.is_same_as(other):
            folder = output.start(resume=False)
            for path in (*other.glob("feats.*.ark"), *other.glob("feats.*.json")):
                _link_or_copy(path, folder / path.name)
            finish_features(output)
            return other
    return None


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # some file systems have no hard links
        shutil.copyfile(source, target)

"""Tables that look into one result. Only the report shows them."""

from collections import Counter

import numpy as np

from ememe.evaluation import metrics
from ememe.evaluation.results import Result
from ememe.evaluation.tables.cells import percent
from ememe.evaluation.tables.records import Table
from ememe.formats.text import read_text

MAX_SPEAKERS = 60
MAX_FEATURES = 30


def speaker_recalls(result: Result) -> Table:
    """Tabulate each speaker's recall per class, from the lowest UAR up."""
    speakers = result.details["speakers"]
    uars = metrics.uar(result.confusions)
    rows = []
    shades = []
    for index in np.argsort(uars, kind="stable")[:MAX_SPEAKERS]:
        values = [*metrics.recalls(result.confusions[index]).tolist(), uars[index]]
        rows.append([speakers[index], *map(percent, values)])
        shades.append([value / 100 for value in values])
    note = "Percent, the hardest speakers first"
    if len(speakers) > MAX_SPEAKERS:
        note += f", {MAX_SPEAKERS} of them"
    return Table("Recall per speaker", f"{note}.", ["Speaker", *result.classes, "UAR"], rows, shades=shades)


def accuracy_by_length(result: Result) -> Table:
    """Tabulate the accuracy on units of each range of lengths."""
    rows = []
    for length_bin in result.details.get("by_length", []):
        if length_bin["to"] is None:
            lengths = f"{length_bin['from']:g} s or more"
        else:
            lengths = f"{length_bin['from']:g} to {length_bin['to']:g} s"
        rows.append([lengths, str(length_bin["n"]), percent(length_bin["wa"])])
    return Table("Accuracy by the unit's length", "", ["Length", "n", "WA"], rows)


def selected_features(result: Result) -> Table:
    """Tabulate the features that most folds selected."""
    paths = sorted(result.folder.parent.glob("model/fold*/selected.txt"))
    counts: Counter[str] = Counter()
    for path in paths:
        counts.update(read_text(path).splitlines())
    rows = [[name, str(count)] for name, count in counts.most_common(MAX_FEATURES)]
    per_fold = counts.total() / max(len(paths), 1)
    note = f"{per_fold:.0f} a fold; all are in {result.experiment}/model/fold*/selected.txt."
    return Table("Features selected most often", note, ["Feature", "Folds"], rows)

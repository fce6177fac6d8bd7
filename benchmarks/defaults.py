"""The ready model with all its defaults, on corpora that it never met. A clip's answer is its largest share."""

import pandas as pd

import ememe
from benchmarks import unseen
from ememe.recognition.summary import summarise

TIMED, HEADER = False, ["Corpus", "UAR", "Recalls"]


def clips():
    recognizer = ememe.load()
    for corpus, table in unseen.clips().dropna(subset="label").groupby("corpus", sort=False):
        files = list(map(str, table["path"]))
        rows = pd.DataFrame(summarise(recognizer.predict(files), files, recognizer.classes))
        shares = rows.set_index("file").filter(like="share(").groupby("file").sum().loc[files].to_numpy(float)
        answers = [recognizer.classes[column] for column in shares.argmax(axis=1)]
        is_right = (table["label"] == answers) & shares.any(axis=1)
        recalls = 100 * is_right.groupby(table["label"]).mean()
        yield [corpus, f"{recalls.mean():.1f}", ", ".join(f"{name} {recall:.0f}" for name, recall in recalls.items())]


PARTS = (clips,)

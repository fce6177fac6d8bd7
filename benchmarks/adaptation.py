"""What adaptation gains and costs with the ready model, for speakers with several mixtures of emotions.

Each clip is scored once, through `predict` with equal priors. The scores then go through the pipeline's own adapter.
"""

import numpy as np
import pandas as pd

import ememe
from benchmarks import unseen
from benchmarks.common import RATE

TIMED = False
HEADER = ["Unit", "Speaker", "Corpus", "None", "`--adapt`", "`--enrol`, the same file", "`--enrol-neutral`"]
ENROLLED_CLIPS = 3
ORDERS = 3  # in which each speaker's clips are labelled


def scored_clips(recognizer):
    even = dict.fromkeys(recognizer.classes, 1 / len(recognizer.classes))
    clips = unseen.clips().dropna(subset="label")
    results = pd.DataFrame(recognizer.predict(clips["path"].tolist(), "utterance", priors=even))
    clips = clips.assign(file=clips["path"].map(str)).merge(results.drop(columns="label"), on="file")
    scores = np.log(pd.DataFrame(clips["scores"].tolist()).to_numpy().clip(min=1e-6))
    return clips.assign(seconds=clips["end"] - clips["start"], scores=list(scores))


def mixed(clips):
    return [clips]


def one_emotion(clips):
    return [own for _, own in clips.groupby("label")]


def two_emotions(clips):
    labels = clips["label"].unique()
    return [clips[clips["label"].isin(pair)] for pair in zip(labels, np.roll(labels, 1))]


def mostly_neutral(clips):
    is_neutral = clips["label"] == "neutral"
    if not is_neutral.any():
        return []
    others = clips.index[~is_neutral][: max(1, is_neutral.sum() // 4)]
    return [clips[is_neutral | clips.index.isin(others)].sample(frac=1, random_state=0)]


MIXTURES = {"All emotions": mixed, "One": one_emotion, "Two": two_emotions, "80 % neutral": mostly_neutral}


def guesses(recognizer, session, neutral):
    """Return a session's labels without adaptation, and with each kind."""
    priors = np.log(recognizer.classifier.priors)
    pipeline = recognizer.pipeline("utterance")
    scores = np.stack(session["scores"]) + priors
    adapter = pipeline.new_adapter()
    kinds = {"none": scores, "running": adapter.learn(scores, session["seconds"].to_numpy())}
    kinds["enrolled"] = adapter.apply(scores)
    if len(neutral):
        adapter = pipeline.new_adapter()
        column = recognizer.classes.index("neutral")
        adapter.learn_neutral(np.stack(neutral["scores"]) + priors, neutral["seconds"].to_numpy(), column)
        kinds["neutral"] = adapter.apply(scores)
    classes = np.array(recognizer.classes)
    return pd.DataFrame({kind: classes[(own - priors).argmax(1)] for kind, own in kinds.items()}, session["label"])


def figures(recognizer, clips, mixture):
    """Return the UAR of each kind of adaptation. For a mostly neutral speaker it is the accuracy."""
    tables = []
    for seed in range(ORDERS):
        for _, own in clips.sample(frac=1, random_state=seed).groupby("speaker"):
            neutral = own[own["label"] == "neutral"].iloc[:-1][:ENROLLED_CLIPS]
            tables += [guesses(recognizer, session, neutral) for session in mixture(own.drop(neutral.index))]
    if not tables:
        return None
    table = pd.concat(tables)
    is_right = table.eq(table.index, axis=0).where(table.notna()).astype(float)
    return 100 * (is_right.mean() if mixture is mostly_neutral else is_right.groupby("label").mean().mean())


def clips_one_by_one():
    recognizer = ememe.load()
    scored = scored_clips(recognizer)
    for speaker, mixture in MIXTURES.items():
        for corpus, clips in scored.groupby("corpus", sort=False):
            if (found := figures(recognizer, clips, mixture)) is not None:
                gains = (found - found["none"]).reindex(["running", "enrolled", "neutral"])
                cells = ["" if np.isnan(gain) else f"{gain:+.1f}" for gain in gains]
                yield ["`utterance`", speaker, corpus, f"{found['none']:.1f}", *cells]


def episodes():
    """Label joined clips from their audio, with the model's own unit and priors, for four speakers of each corpus."""
    recognizer = ememe.load()
    clips = unseen.clips().dropna(subset="label").sample(frac=1, random_state=0)
    for speaker, mixture in (("All emotions", mixed), ("One", one_emotion)):
        shares = []
        for _, corpus in clips.groupby("corpus"):
            for _, own in list(corpus.groupby("speaker"))[:4]:
                for session in mixture(own.head(40)):
                    shares += _shares_right(recognizer, session)
        plain, adapted = 100 * pd.DataFrame(shares).groupby(0).mean().mean()
        yield ["`episode`", speaker, "All", f"{plain:.1f}", f"{adapted - plain:+.1f}", "", ""]


def _shares_right(recognizer, session):
    """Return each clip's label, and the share of its labelled time that is right without and with adaptation."""
    sounds = [np.pad(unseen.read(path), (0, RATE // 2)) for path in session["path"]]
    edges = np.cumsum([0, *map(len, sounds)]) / RATE
    timelines = [recognizer.predict(np.concatenate(sounds), rate=RATE, adapt=adapt) for adapt in (False, True)]
    rows = []
    for label, start, end in zip(session["label"], edges, edges[1:]):
        row = [label]
        for timeline in timelines:
            seconds = np.array([max(0, min(end, each["end"]) - max(start, each["start"])) for each in timeline])
            row.append(seconds @ [each["label"] == label for each in timeline] / max(seconds.sum(), 1e-9))
        rows.append(row)
    return rows


PARTS = (clips_one_by_one, episodes)

"""Each piece of work beside its peer."""

import re
import subprocess
from pathlib import Path

import numpy as np
from hmmlearn.hmm import GMMHMM
from sklearn.mixture import GaussianMixture

import ememe
from benchmarks.common import (
    EMEME,
    EMODB,
    RATE,
    RAVDESS,
    ROOT,
    best,
    files,
    fresh,
    process,
    recipe,
    results,
    smile,
    smile_seconds,
    sounds,
    talk,
)
from ememe.audio import AudioFile
from ememe.features.clips import Clips
from ememe.features.registry import feature_set
from ememe.models import DMNB, GMM, HMM
from ememe.models.cfs import select_features
from ememe.segmenters.units.stored import read_units
from tests.peers import weka

TIMED, HEADER = True, ["Work", "Peer", "ememe (s)", "Peer (s)", "Ratio", "Note"]
NKULULEKO = ROOT / ".peers" / "nkululeko" / "bin" / "python"


def row(work, peer, ours, theirs, note=""):
    return [work, peer, ours, theirs, f"{theirs / ours:.3g}x", note]


def features():
    utterances, words = sounds(RAVDESS)[::4], np.split(talk(400), 1000)
    for work, feats, peer, clips in (
        ("`batliner`, 360 utterances", "batliner", "IS09", utterances),
        ("`batliner`, one file of 20 minutes", "batliner", "IS09", [talk(1200)]),
        ("`batliner`, 1,000 clips of 0.4 s", "batliner", "IS09", words),
        ("`emovoice`, 360 utterances", "emovoice", "ComParE_2016", utterances),
        ("`whisper-tiny`, 360 utterances", "whisper-tiny", "ComParE_2016", utterances),
    ):
        ours = best(lambda: ememe.extract(clips, feats, RATE), 2 if "whisper" in feats else 4)
        theirs = smile_seconds(peer, clips, 2 if peer == "IS09" else 1)
        note = f"{len(feature_set(feats).columns()):,} features against {smile(peer).num_features:,}"
        yield row(work, f"openSMILE {peer}", ours, theirs, note)


def mfcc():
    work, paths = fresh("mfcc"), files(EMODB) * 25
    (work / "wav.scp").write_text("".join(f"u{number:06d} {path}\n" for number, path in enumerate(paths)))
    line = (*EMEME, "extract", "--feats", "mfcc", "--frames", "-o", work / "ours.ark", work / "wav.scp")
    kaldi = ("compute-mfcc-feats", "--dither=0", f"scp:{work}/wav.scp", f"ark,scp:{work}/peer.ark,{work}/peer.scp")
    ours, theirs = (min(process(*each).seconds for _ in range(2)) for each in (line, kaldi))
    yield row("`mfcc`, wav.scp to ark, 10.3 hours, whole process", "Kaldi", ours, theirs)
    fresh("mfcc")


def _nkululeko(work):
    rows = "".join(f"{path},{path.name[:2]}x,{path.name[5]}\n" for path in files(EMODB))
    (work / "emodb.csv").write_text(f"file,speaker,emotion\n{rows}")
    (work / "exp.ini").write_text(
        f"[EXP]\nroot = {work}/\nname = peer\n[DATA]\ndatabases = ['emodb']\nemodb = {work}/emodb.csv\n"
        "emodb.type = csv\n"
        "emodb.split_strategy = speaker_split\ntarget = emotion\n[FEATS]\ntype = ['os']\nscale = standard\n"
        "[MODEL]\ntype = svm\nlogo = 10\nn_jobs = 1\n"
    )
    line = (NKULULEKO, "-m", "nkululeko.nkululeko", "--config", work / "exp.ini")
    seconds = process(*line, cwd=work).seconds
    reports = "".join(path.read_text() for path in Path(work).glob("peer/results/**/*.txt"))
    return seconds, 100 * float(re.findall(r"UAR: (\d*\.\d+)", reports)[0])


def corpus_to_scores():
    options = ("--corpus", EMODB, "--protocol", "loso", "--feats", "batliner", "--models", "svm", "--stop-stage", 6)
    ours = min(recipe("emodb", work := fresh("loso"), *options).seconds for _ in range(2))
    if not NKULULEKO.exists():
        subprocess.run(["python3", "-m", "venv", NKULULEKO.parents[1]], check=True)
        subprocess.run([NKULULEKO, "-m", "pip", "install", "--quiet", "nkululeko==1.14.*"], check=True)
    theirs, their_uar = min(_nkululeko(fresh("nkululeko")) for _ in range(2))
    note = f"UAR {results(work)['uar'].item():.1f} against {their_uar:.1f}"
    yield row(
        "EmoDB, corpus to scores, `loso`, `batliner` with `svm`", "nkululeko, eGeMAPS with SVM", ours, theirs, note
    )


def _two_classes():
    paths = [path for path in files(EMODB) if path.name[5] in "LW"]  # digital silence, as in RAVDESS, breaks hmmlearn
    units = [feature_set("is09").frames(Clips.of(AudioFile(str(path)).read()))[0] for path in paths]
    frames, labels = np.vstack(units), np.array([path.name[5] for path in paths])
    units = [(unit - frames.mean(0)) / frames.std(0) for unit in units]
    return units, labels, [[unit for unit, label in zip(units, labels) if label == name] for name in "LW"]


def _likelihood(model, by_class):
    return sum(model.log_likelihoods(own)[:, k].sum() for k, own in enumerate(by_class))


def sequence_models():
    units, labels, by_class = _two_classes()
    frames, stacked = sum(map(len, units)), [np.vstack(own) for own in by_class]
    ours, peers = (
        GMM(16),
        [GaussianMixture(16, covariance_type="diag", reg_covar=0.01, random_state=0) for _ in stacked],
    )
    times = best(lambda: ours.fit(units, labels)), best(lambda: [peer.fit(X) for peer, X in zip(peers, stacked)])
    theirs = sum(peer.score_samples(X).sum() for peer, X in zip(peers, stacked)) / frames
    note = f"log likelihood a frame {_likelihood(ours, by_class) / frames:.2f} against {theirs:.2f}"
    yield row(f"GMM training, 16 Gaussians, {frames:,} frames", "scikit-learn", *times, note)

    first = HMM(5, 2, iterations=1).fit(units, labels)

    def hmmlearn():
        for k, (own, X) in enumerate(zip(by_class, stacked)):
            peer = GMMHMM(5, 2, covariance_type="diag", n_iter=10, tol=-np.inf, init_params="", random_state=0)
            peer.startprob_, peer.transmat_ = np.eye(5)[0], np.diag([0.9] * 4 + [1]) + np.diag([0.1] * 4, 1)
            peer.weights_, peer.means_, peer.covars_ = first.weights_[k], first.means_[k], first.variances_[k]
            peer.fit(X, [len(unit) for unit in own])

    ours = best(lambda: HMM(5, 2, iterations=10, tolerance=0).fit(units, labels))
    yield row("HMM training, 5 states of 2 Gaussians, 10 iterations", "hmmlearn", ours, best(hmmlearn, 1))


def vector_models():
    targets = np.array([int(path.name[7]) - 1 for path in files(RAVDESS)])
    X = ememe.extract(sounds(RAVDESS), "batliner", RATE).to_numpy()
    X = (X - X.mean(0)) / (X.std(0) + 1e-12)  # Weka names its bins by six decimals, which must differ
    ours = best(lambda: DMNB(balanced=False).fit(X, targets))
    yield row(
        "DMNB training, 1,440 units of 576", "Weka", ours, weka.dmnb(X, targets, X[:2], 3)[0], "ours includes binning"
    )
    X = ememe.extract(sounds(RAVDESS)[:480], "emovoice", RATE).to_numpy()
    theirs, chosen = weka.cfs(X, targets[:480], 2)
    note = "the same features" if select_features(X, targets[:480]).tolist() == chosen else "other features"
    yield row("CFS, 480 units of 1,451", "Weka", best(lambda: select_features(X, targets[:480])), theirs, note)


def shared_frames():
    costs = []
    for units in ("utterance", "utterance fixed0.5 fixed1 fixed2 vad word word3"):
        recipe(
            "emodb",
            work := fresh("units"),
            "--corpus",
            EMODB,
            "--units",
            units,
            "--feats",
            "batliner",
            "--stop-stage",
            2,
        )
        costs.append(recipe("emodb", work, "--stage", 3, "--stop-stage", 3).cpu_seconds)
    yield row("Stage 3 for all seven EmoDB units, CPU time", "`utterance` alone", costs[1], costs[0])


def aibo_of_real_size():
    work = fresh("aibo")
    recipe("aibo", work / "source", "--corpus", "synthetic", "--set", "synthetic.size=20", "--stop-stage", 1)
    options = (
        "--units",
        "word chunk ememe",
        "--feats",
        "batliner bow batliner+bow",
        "--models",
        "dmnb",
        "--stop-stage",
        6,
    )
    ours = recipe("aibo", work, "--corpus", work / "source/data/synthetic", *options)
    units = [read_units(work / "data/batliner" / unit) for unit in ("word", "chunk", "ememe")]
    sample = [span for own in units for span in own[::10].itertuples()]
    clips = [AudioFile(span.path).read(round(span.start * RATE), round(span.end * RATE)) for span in sample]
    note = f"{len(units[0]):,} words, {ours.gigabytes:.1f} GB; the peer is timed on every tenth unit"
    theirs = 10 * smile_seconds("IS09", clips)
    yield row(
        "Synthetic Aibo of real size, stages 1-6, CPU time", "openSMILE IS09 alone", ours.cpu_seconds, theirs, note
    )
    fresh("aibo")


PARTS = (features, mfcc, corpus_to_scores, sequence_models, vector_models, shared_frames, aibo_of_real_size)

"""Where people talk at once, a corpus loses no word, vote or time."""

import numpy as np
import pytest
import soundfile

from ememe.corpora.custom import read_custom
from ememe.corpora.labels.labeller import Labeller
from ememe.evaluation.protocols import apply_protocol
from ememe.evaluation.timing import seconds_per_class
from ememe.formats.annotations import read_rttm
from ememe.recipe.config import DEFAULTS
from ememe.segmenters.units.cutting import make_units
from ememe.segmenters.units.registry import unit_named
from tests.helpers import RATE

TEN = [f"w{letter}" for letter in "abcdefghij"]


def read(folder, rows, ctm):
    (folder / "table.csv").write_text("\n".join(rows))
    (folder / "words.ctm").write_text("\n".join(ctm))
    return read_custom(folder / "table.csv", folder / "made", DEFAULTS | {"corpus.ctm": str(folder / "words.ctm")})


def words_by_speaker(corpus):
    return corpus.words.groupby(corpus.words["turn"].map(corpus.turns["speaker"]))["word"].agg(list).to_dict()


@pytest.mark.parametrize("audio_channels", [("", ""), (",0", ",1")])
@pytest.mark.parametrize("ctm_channels", ["11", "12", "AB", "01"])
def test_a_backchannel_leaves_a_turn_its_words(tmp_path, audio_channels, ctm_channels):
    soundfile.write(tmp_path / "x.wav", np.random.default_rng(0).normal(0, 0.1, (6 * RATE, 2)), RATE)
    first, second = audio_channels
    rows = ["file,speaker,label,start,end,channel" if first else "file,speaker,label,start,end"]
    rows += [f"x.wav,ann,anger,0,5{first}", f"x.wav,bob,neutral,1.4,2.1{second}"]
    ctm = [f"x {ctm_channels[0]} {number / 2} 0.5 {word}" for number, word in enumerate(TEN)]
    ctm.append(f"x {ctm_channels[1]} 1.6 0.3 mhm")
    assert words_by_speaker(read(tmp_path, rows, ctm)) == {"ann": TEN, "bob": ["mhm"]}


def test_meetings_keep_every_word_vote_and_second(emodb, tmp_path):
    rows = ["file,speaker,label,start,end"]
    ctm = []
    wanted = {}
    labels = {}
    for rttm in sorted((emodb.parent / "meetings").glob("*.rttm")):
        turns = read_rttm(rttm)[rttm.stem]
        channels = sorted({speaker for _, _, speaker in turns})
        for start, end, speaker in turns:
            label = labels.setdefault(speaker, f"class{len(labels) % 3}")
            rows.append(f"{rttm.with_suffix('.flac')},{speaker},{label},{start},{end}")
            edges = np.linspace(start, end, 2 + int((end - start) / 0.4))
            for first, last in zip(edges, edges[1:]):
                ctm.append(f"{rttm.stem} {channels.index(speaker) + 1} {first:.3f} {last - first:.3f} {speaker}")
                wanted.setdefault(speaker, []).append(speaker)
    corpus = read(tmp_path, rows, ctm)
    assert words_by_speaker(corpus) == wanted

    assert len(apply_protocol(corpus, DEFAULTS, tmp_path)[0].utterances) == len(rows) - 1

    labeller = Labeller(corpus, DEFAULTS)
    for name in ("utterance", "word", "turn"):
        units = make_units(unit_named(name), corpus, DEFAULTS, labeller)
        units = units[units["left_out"] == ""]
        assert (units["label"] == units["speaker"].map(labels)).all()
        assert units["words"].sum() == len(ctm) or name == "turn"
    reference = labeller.reference()
    seconds = seconds_per_class(reference, reference.rename(columns={"label": "hyp"}), labeller.classes)
    assert seconds[:, :-1].sum() >= (corpus.utterances["end"] - corpus.utterances["start"]).sum() - 1e-3
    assert np.count_nonzero(seconds.round(4)) == len(reference)

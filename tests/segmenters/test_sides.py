"""No speaker and no audio is on both sides of a fold."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import butter, lfilter

from ememe import EmemeError
from ememe.audio import write_wav
from ememe.corpora.merging import merge
from ememe.corpora.synthetic.generators import generate_emodb
from ememe.evaluation import leaks, protocols
from ememe.evaluation.protocols import apply_protocol
from ememe.formats.kaldi import DataDir
from ememe.recipe.config import DEFAULTS
from tests.corpora.test_own_data import read
from tests.evaluation.test_evaluation import corpus_of
from tests.helpers import RATE, speech


@pytest.fixture
def corpus(tmp_path):
    """Makes a corpus from rows such as `speaker,label`, each with audio of its own."""
    made = []

    def make(rows, columns="speaker,label", **settings):
        lines = [f"file,{columns}"]
        for row in rows.split():
            made.append(tmp_path / f"{len(made)}.wav")
            write_wav(made[-1], [speech("neutral", seed=len(made), pause=0.1)])
            lines.append(f"{made[-1]},{row}")
        path = tmp_path / f"table{len(made)}.csv"
        path.write_text("\n".join(lines), "utf-8")
        return read(path, **settings)

    return make


@pytest.mark.parametrize("other", ["Jürgen", "JÜRGEN", "Ju\u0308rgen", "Jürgen.", "Ｊürgen"])
def test_the_same_id_is_the_same_person(corpus, other, tmp_path):
    first = corpus("Jürgen,anger Ann,joy")
    second = corpus(f"{other},Anger Bo,joy.")
    merged = merge([first, second])
    assert merged.speakers["id"].tolist() == ["Ann", "Bo", "Jürgen"]
    assert set(merged.votes["label"]) == {"anger", "joy"}
    merged.write(tmp_path / "merged", tmp_path / "merged")
    DataDir.read(tmp_path / "merged").validate()
    with pytest.raises(EmemeError, match=r"\(Jürgen\).*corpus.unrelated_speakers"):
        apply_protocol(first, DEFAULTS, tmp_path, test=second)


def test_ids_may_be_declared_unrelated(corpus, tmp_path):
    first, second = (corpus("1,a 2,b", unrelated_speakers=True) for _ in range(2))
    assert len(apply_protocol(first, DEFAULTS, tmp_path, test=second)[0].speakers) == 4
    with pytest.raises(EmemeError, match="the same audio"):
        merge([first, first])


def test_ids_that_lost_their_zeros_are_doubted(corpus):
    with pytest.raises(EmemeError, match="'3' may or may not be '03'"):
        merge([corpus("03,a"), corpus("3,a")])


def test_a_reader_that_knows_its_people_has_ids_of_its_own(corpus, tmp_path):
    generate_emodb(tmp_path / "emodb", 0.1)
    (tmp_path / "emodb/SYNTHETIC").touch()
    emodb = read(tmp_path / "emodb")
    assert len(apply_protocol(emodb, DEFAULTS, tmp_path, test=corpus("03,anger 08,joy"))[0].speakers) == 12
    for train in (emodb, merge([corpus("03,anger"), emodb])):
        with pytest.raises(EmemeError, match="share 10 of their speakers"):
            apply_protocol(train, DEFAULTS, tmp_path, test=emodb)


@pytest.mark.parametrize("column", ["fold", "split", "Set", "partition"])
@pytest.mark.parametrize("names", ["Train Dev Test", "TRAINING val testing.", "train_set eval test", "trn valid eval"])
def test_a_split_in_any_spelling(corpus, tmp_path, column, names):
    rows = " ".join(f"{number},a,{name}" for number, name in enumerate(names.split()))
    split, about = apply_protocol(corpus(rows, f"speaker,label,{column}"), DEFAULTS, tmp_path)
    assert split.utterances["fold"].tolist() == ["train", "dev", "test"] and about["folds"] == ["test"]


@pytest.mark.parametrize("text", ["00 Training\n01 VAL\n02 Test", "speaker,split\n00,Train\n01,devel\n02,eval"])
def test_a_split_from_a_file(tmp_path, text):
    (tmp_path / "folds").write_text(text)
    assert protocols.folds_from_file(tmp_path / "folds", corpus_of(3)) == {"00": "train", "01": "dev", "02": "test"}


def test_a_split_in_a_kaldi_directory(corpus, tmp_path):
    own = corpus("p,a p,b q,a q,b")
    spans = own.utterances.assign(label=["a", "b", "a", "<none>"], fold=["Train", "Train", "TEST", "TEST"])
    own.data_dir(spans, ["label", "fold"]).write(tmp_path / "kaldi")
    assert read(tmp_path / "kaldi").utterances["fold"].tolist() == ["train", "train", "test"]


def test_test_rows_are_never_trained_on(corpus, tmp_path):
    for rows in ("1,a,train 2,a,test 3,a,extra", "1,a,train 2,a,test1 3,a,test2"):
        with pytest.raises(EmemeError, match="partly a split"):
            apply_protocol(corpus(rows, "speaker,label,fold"), DEFAULTS, tmp_path)
    with pytest.raises(EmemeError, match="speaker 3 has rows in no part"):
        apply_protocol(merge([corpus("1,a,train 2,a,test", "speaker,label,split"), corpus("3,a")]), DEFAULTS, tmp_path)


def test_a_speaker_for_every_file_is_marked(corpus):
    marked = corpus("1,a 2,b 3,a 4,b").info
    assert "optimistic" in marked.notes[0] and not marked.speakers_are_known
    assert not corpus("1,a 1,b 2,a 2,b").info.notes


def telephone(samples):
    return soxr.resample(lfilter(*butter(4, [300, 3400], "band", fs=RATE), samples), RATE, 8000)


COPIES = {
    "quiet.wav": lambda path, x: soundfile.write(path, -0.2 * x, RATE),
    "rate.flac": lambda path, x: soundfile.write(path, soxr.resample(x, RATE, 44_100), 44_100),
    "lossy.mp3": lambda path, x: soundfile.write(path, x, RATE),
    "lossy.opus": lambda path, x: soundfile.write(path, x, RATE, "OPUS", format="OGG"),
    "phone.wav": lambda path, x: soundfile.write(path, telephone(x), 8000, "ULAW"),
    "padded.wav": lambda path, x: soundfile.write(path, np.pad(x, (4321, 9000)), RATE),
    "trimmed.wav": lambda path, x: soundfile.write(path, x[2345:-2000], RATE),
}


@pytest.mark.parametrize("name", COPIES)
def test_a_changed_copy_is_the_same_audio(emodb_wavs, tmp_path, name):
    originals = emodb_wavs[::10]
    COPIES[name](tmp_path / name, soundfile.read(originals[7])[0])
    rows = [f"{path},{path.name[:2]},x" for path in originals]
    (tmp_path / "t.csv").write_text("\n".join(["file,speaker,label", *rows, f"{name},new,x"]))
    kept, sides = apply_protocol(read(tmp_path / "t.csv"), DEFAULTS | {"split.by": "speaker"}, tmp_path)
    ((original, copy),) = sides["copies"]
    assert originals[7].name in original and copy.endswith(f"{name} (speaker new)")
    assert sorted(Path(path).stem for path in kept.recordings["source"]) == sorted(
        path.stem for path in originals if path != originals[7]
    )


def with_copies(corpus, folder, rows, columns, copies):
    """The files are numbered as the rows, and `copies` gives some of them another's audio."""
    source = corpus(rows, columns).sources[0]
    for copy, original in copies.items():
        shutil.copy(folder / f"{original}.wav", folder / f"{copy}.wav")
    return read(source)


def files_of(corpus):
    return sorted(int(Path(path).stem) for path in corpus.recordings["source"])


def test_no_copy_is_tested_or_reaches_two_inner_folds(corpus, tmp_path, capsys):
    rows = "a,x,train a,x,train b,x,train b,x,train c,x,dev c,x,dev d,x,test d,x,test d,x,test e,x,test e,x,test"
    copies = {2: 0, 4: 1, 6: 1, 9: 7}
    kept, sides = apply_protocol(with_copies(corpus, tmp_path, rows, "speaker,label,split", copies), DEFAULTS, tmp_path)
    assert files_of(kept) == [0, 1, 3, 5, 8, 10] and sides["folds"] == ["test"]
    (note,) = capsys.readouterr().err.splitlines()
    assert "7 utterances" in note and "1.wav (speaker a) = 4.wav (speaker c) = 6.wav (speaker d); 7.wav" in note
    assert np.array_equal(np.load(tmp_path / leaks.FILE), leaks.utterance_fingerprints(kept, kept.utterances))


def test_copies_within_one_fold_go_but_a_speakers_own_repeats_stay(corpus, tmp_path):
    rows = "a,x,1 a,x,1 b,x,1 b,x,1 c,x,2 c,x,2"
    read_corpus = with_copies(corpus, tmp_path, rows, "speaker,label,fold", {2: 0, 5: 4})
    assert files_of(apply_protocol(read_corpus, DEFAULTS, tmp_path)[0]) == [1, 3, 4, 5]


def test_a_test_corpus_loses_its_copies_and_all_their_repeats(corpus, tmp_path):
    train = corpus("a,x a,x b,x")
    test = with_copies(corpus, tmp_path, "c,x " * 22, "speaker,label", dict.fromkeys(range(3, 23), 1))
    assert files_of(apply_protocol(train, DEFAULTS, tmp_path, test=test)[0]) == [0, 1, 2, 23, 24]


def test_a_test_set_of_copies_alone_is_not_replaced_by_dev(corpus, tmp_path):
    rows = "a,x,train a,x,train b,x,dev c,x,test"
    with pytest.raises(EmemeError, match="nothing is left to test on"):
        apply_protocol(with_copies(corpus, tmp_path, rows, "speaker,label,split", {3: 0}), DEFAULTS, tmp_path)


def test_hundreds_of_copies_are_all_found(tmp_path):
    rows = ["file,speaker,label"]
    for number in range(200):
        noise = np.random.default_rng(number).normal(0, 0.1, RATE // 4)
        for speaker in [number % 4] + [(number + 1) % 4] * (number < 180):
            write_wav(tmp_path / f"{number}_{speaker}.wav", [noise])
            rows.append(f"{number}_{speaker}.wav,p{speaker},x")
    (tmp_path / "t.csv").write_text("\n".join(rows))
    kept, sides = apply_protocol(read(tmp_path / "t.csv"), DEFAULTS, tmp_path)
    assert len(sides["copies"]) == 180 and len(kept.utterances) == 20


def test_other_takes_of_a_sentence_are_other_audio(ravdess, tmp_path):
    rows = [f"{path},{path.parent.name},x" for path in sorted(ravdess.glob("*/03-01-0[12]-*"))]
    (tmp_path / "t.csv").write_text("\n".join(["file,speaker,label", *rows]))
    assert len(apply_protocol(read(tmp_path / "t.csv"), DEFAULTS | {"split.by": "speaker"}, tmp_path)[1]["folds"]) == 24


def test_a_copy_is_found_among_many_without_comparing_all():
    fingerprints = np.random.default_rng(0).integers(0, 256, (50_000, 32), np.uint8)
    fingerprints[-1] = fingerprints[4] ^ 1  # one bit in eight differs
    assert list(leaks.similar_pairs(fingerprints, np.arange(50_000) % 2)) == [(4, 49_999)]

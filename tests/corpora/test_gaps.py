"""Cells that stand for no answer, or for several, never become a class, a vote or a rating."""

import re
import shlex

import pandas as pd
import pytest

from ememe import EmemeError
from ememe.evaluation import metrics
from ememe.files import write_text
from ememe.recipe.arguments import parse_setting
from tests.corpora.test_own_data import read, table, two_recordings
from tests.corpora.test_raters import raters_of
from tests.formats.helpers import textgrid_text
from tests.formats.test_tables import with_labels
from tests.helpers import example, recipe

PLAIN_GAPS = ["nan", "NaN", "<NA>", "N/A", "n.a.", "NULL", "\\N", "?", "??", "-", "--", ".", "#N/A", "#DIV/0!", "[]"]
DOUBTFUL = ["None", "none", "missing", "skipped", "unknown", "xxx", "-99", "999", "-1"]
FORMS = ["labels", "columns", "rows", "tiers", "kaldi"]


@pytest.fixture
def folder(tmp_path):
    return two_recordings(tmp_path)


def read_with(folder, form, cell, **settings):
    """Read a corpus in which one answer is `cell`, and the others are anger and joy."""
    if form == "labels":
        return table(folder, with_labels(["anger", cell, "joy"]), **settings)
    if form == "columns":
        text = f"file,speaker,r1,r2\na/x.wav,p,anger,{cell}\nb/x.wav,q,joy,joy"
        return table(folder, text, columns="label=r1,r2", **settings)
    if form == "rows":
        text = f"file,speaker,rater,label\na/x.wav,p,1,anger\na/x.wav,p,2,{cell}\nb/x.wav,q,1,joy"
        return table(folder, text, **settings)
    if form == "tiers":
        write_text(folder / "a/x.TextGrid", textgrid_text("emotion", [(0, 1, "anger"), (1, 2, cell)], 3))
        write_text(folder / "b/x.TextGrid", textgrid_text("emotion", [(0, 1, "joy")], 3))
        return read(folder, **settings)
    tables = {"wav.scp": f"r {folder}/a/x.wav", "segments": "p-a r 0 1\np-b r 1 2\np-c r 2 3"}
    tables |= {"utt2spk": "p-a p\np-b p\np-c p", "utt2label": f"p-a anger\np-b {cell}\np-c joy"}
    for name, text in tables.items():
        write_text(folder / "kaldi" / name, f"{text}\n")
    return read(folder / "kaldi", **settings)


def suggestions(read_corpus):
    """Return a refusal's message, and the settings that it offers, as the command line reads them."""
    with pytest.raises(EmemeError) as raised:
        read_corpus()
    options = re.findall(r"--set ('[^']*'|[^\s;]+)", str(raised.value))
    pairs = [parse_setting(*shlex.split(option)) for option in options]
    return str(raised.value), *({key.removeprefix("corpus."): value} for key, value in pairs)


def classes(corpus):
    return set(corpus.votes["label"])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("cell", PLAIN_GAPS)
def test_a_plain_gap_is_left_out_with_a_note(folder, form, cell, capsys):
    assert classes(read_with(folder, form, cell)) == {"anger", "joy"}
    assert cell in capsys.readouterr().err


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("cell", [*DOUBTFUL, "anger:joy", "anger|fear", "joy or anger", "joy + fear", "anger-joy"])
def test_a_doubtful_label_is_named_with_the_option_for_each_meaning(folder, form, cell):
    message, as_gap, as_class = suggestions(lambda: read_with(folder, form, cell))
    assert repr(cell) in message and re.search(r"t.csv:[23]:|x.TextGrid: 1|p-b", message)
    assert classes(read_with(folder, form, cell, **as_gap)) == {"anger", "joy"}
    assert classes(read_with(folder, form, cell, **as_class)) == {"anger", "joy", cell}


@pytest.mark.parametrize(
    "labels", ["+ - 0", "++ + - --", "happy/excited sad", "-1 0 1", "0 1 2 3 4 5 6 7 8 9", ":) :(", "[laugh] joy"]
)
def test_labels_that_only_resemble_gaps_or_ties_stay(folder, labels):
    assert classes(table(folder, with_labels(labels.split()))) == set(labels.split())


@pytest.mark.parametrize("slip", ["angr", "angry", "Agner"])
def test_a_slip_is_no_class_unless_the_user_says_so(folder, slip):
    text = with_labels(["anger"] * 5 + ["joy", slip])
    message, as_label = suggestions(lambda: table(folder, text))
    assert f":8: the label '{slip}' may be a slip for 'anger'" in message
    assert classes(table(folder, text, **as_label)) == {"anger", "joy", slip}


def test_the_option_for_ties_spares_a_class_that_is_spelled_like_one(folder):
    text = with_labels(["sad", "fear", "sad/fear", "happy/excited"])
    _, as_gap, _ = suggestions(lambda: table(folder, text))
    assert classes(table(folder, text, **as_gap)) == {"sad", "fear", "happy/excited"}


def test_codes_say_what_a_value_is(folder):
    assert classes(read_with(folder, "labels", "None", codes={"label": {"None": ""}})) == {"anger", "joy"}
    assert "none" in classes(read_with(folder, "labels", "N", codes={"label": {"N": "none"}}))


def test_a_label_that_a_class_map_lists_is_one_only_with_that_map(folder):
    (folder / "t.csv").write_text(with_labels(["None", "?", "joy"]))
    (folder / "map.csv").write_text("label,class\nnone,neutral\n?,unsure\n")
    options = ("--corpus", folder / "t.csv", "--stop-stage", 1)
    recipe("custom", folder / "work", *options, "--class-map", folder / "map.csv")
    assert set(pd.read_csv(folder / "work/data/corpus/votes.csv", na_filter=False)["label"]) == {"None", "?", "joy"}
    assert "'None' may stand for" in recipe("custom", folder / "work", *options, ok=False)
    assert "Run stage 1 first" in recipe("custom", folder / "work", "--stage", 2, "--class-map", "", ok=False)


def test_a_class_map_that_has_the_corpus_read_again_costs_no_features(small_corpus, tmp_path):
    options = ("--corpus", small_corpus, "--feats", "is09", "--class-map", tmp_path / "map.csv", "--stop-stage", 3)
    times = []
    for more in ("", "none,neutral\n"):
        (tmp_path / "map.csv").write_text(f"label,class\nanger,cross\n{more}")
        assert "36 utterances" in recipe("custom", tmp_path, *options)
        times.append({path: path.stat().st_mtime_ns for path in tmp_path.glob("data/*/feats/**/*.ark")})
    assert times[0] and times[0] == times[1]


def test_a_list_in_a_cell_is_its_one_label_or_is_refused(folder):
    assert classes(table(folder, with_labels(["['joy']", '"[""fear""]"']))) == {"joy", "fear"}
    for cell in ("\"['joy', 'fear']\"", '"{""choices"": [""a"", ""b""]}"'):
        message, as_gap = suggestions(lambda cell=cell: read_with(folder, "labels", cell))
        assert "t.csv:3" in message and "several answers" in message
        assert classes(read_with(folder, "labels", cell, **as_gap)) == {"anger", "joy"}


def ratings(folder, cells, **settings):
    corpus = table(folder, with_labels(cells.split()), targets=["label"], **settings)
    return sorted(corpus.ratings["value"])


@pytest.mark.parametrize("cell", [*PLAIN_GAPS[:-1], "None", "NA"])
def test_a_word_among_ratings_is_a_gap(folder, cell):
    assert ratings(folder, f"1 {cell} 5") == [1, 5]


@pytest.mark.parametrize(
    ("scale", "code"),
    [
        *(("1 3 5", code) for code in ("-99", "9", "-99.9", "99.99", "-9999999")),
        *(("1 2 4", "-1"), ("0 50 100", "-99.0"), ("0 100", "999"), ("-0.5 0.5", "-9")),
        *(("-50 4 50", "-99"), ("-50 4 50", "99")),
    ],
)
def test_a_code_among_ratings_is_named(folder, scale, code):
    cells = f"{code} {scale}"
    message, as_gap, as_rating = suggestions(lambda: ratings(folder, cells))
    assert f"t.csv:2: the label '{code}'" in message
    assert ratings(folder, cells, **as_gap) == list(map(float, scale.split()))
    assert ratings(folder, cells, **as_rating) == sorted(map(float, cells.split()))


@pytest.mark.parametrize(
    "cells", ["-1 0 1", "-1 0.5 2", "-5 -1 5", "1 5 7 9", "0 9 60 77 99", "-99 -60 99 80", "-9 -4 9 3", "0 6 9.9"]
)
def test_the_ends_of_a_scale_are_ratings(folder, cells):
    assert ratings(folder, cells) == sorted(map(float, cells.split()))


@pytest.mark.parametrize(("name", "columns"), [("raters-none.csv", "label=r1,r2,r3"), ("rater-rows-na.csv", "")])
def test_raters_who_skip_some_clips_still_agree(name, columns, tmp_path):
    path = example(f"exports/{name}")
    message, as_gap, _ = suggestions(lambda: read(path, columns=columns))
    assert re.search(f"{name}:2: the label '(None|NA)'", message)
    corpus = read(path, columns=columns, **as_gap)
    assert metrics.nominal_alpha(raters_of(corpus, tmp_path).counts(corpus.utterances)) == 1


def test_the_recipe_names_ties_and_takes_the_option_that_it_offers(tmp_path):
    options = ["--corpus", example("exports/tied-votes.csv"), "--stop-stage", "1"]
    said = recipe("custom", tmp_path, *options, ok=False)
    assert "tied-votes.csv:2: the label 'A:D', 'A:N' may stand for a tie" in said
    recipe("custom", tmp_path, *options, *shlex.split(re.search("--set '.*?'", said)[0]))
    assert pd.read_csv(tmp_path / "data/corpus/votes.csv")["label"].value_counts().to_dict() == {"A": 4, "N": 4}


def test_the_offered_option_can_be_added_to_an_earlier_one(folder):
    (folder / "t.csv").write_text(with_labels(["joy", "None", "-99", "fear"]))
    options = ["--corpus", folder / "t.csv", "--stop-stage", 1, "--set", "corpus.gaps=-99"]
    said = recipe("custom", folder / "work", *options, ok=False)
    recipe("custom", folder / "work", *options, *re.search("--set [^;]*", said)[0].split())
    assert set(pd.read_csv(folder / "work/data/corpus/votes.csv")["label"]) == {"joy", "fear"}


# Speakers


def speakers(folder, cell, **settings):
    return set(table(folder, f"file,speaker,label\na/x.wav,p,joy\nb/x.wav,{cell},fear", **settings).speakers["id"])


@pytest.mark.parametrize("cell", ["?", "nan", "N/A", "-"])
def test_a_gap_is_no_speaker(folder, cell):
    with pytest.raises(EmemeError, match=f"t.csv:3: the speaker {re.escape(repr(cell))} counts as empty"):
        speakers(folder, cell)


@pytest.mark.parametrize("cell", ["NA", "unknown", "-99"])
def test_a_doubtful_speaker_is_named_with_the_option_for_each_meaning(folder, cell):
    message, as_gap, as_name = suggestions(lambda: speakers(folder, cell))
    assert f"t.csv:3: the speaker {cell!r}" in message and len(speakers(folder, cell, **as_name)) == 2
    with pytest.raises(EmemeError, match="counts as empty"):
        speakers(folder, cell, **as_gap)


@pytest.mark.parametrize("cell", ["Nat", "99"])
def test_a_speaker_who_only_resembles_a_gap_stays(folder, cell):
    assert speakers(folder, cell, gaps=["99"]) == {"p", cell}


@pytest.mark.parametrize("cell", ["?", "unknown"])
def test_callers_whom_nobody_knows_are_stand_ins(folder, cell):
    rows = [f"{name}/x.wav,{who},,{at},{at + 1},joy,1" for name in "ab" for at, who in enumerate(("Ann", cell))]
    corpus = table(folder, "\n".join(["file,speaker,channel,start,end,label,p(joy)", *rows]), gaps=["unknown"])
    assert len(corpus.speakers) == 3 and not corpus.info.speakers_are_known

"""Whether a speaker's number holds within one file or throughout, and where it ends in an RTTM."""

import pytest

from ememe import EmemeError
from ememe.formats.annotations import read_rttm
from tests.corpora.test_layouts import sounds
from tests.corpora.test_own_data import table


def count_speakers(folder, files, outputs="", **settings):
    """Read a table of spans. `files` has each file's speakers, with a slash between files."""
    rows = [f"file,speaker,start,end,label{outputs}"]
    for number, names in enumerate(files.split("/")):
        sounds(folder, f"{number}.wav", seconds=3)
        rows += [f"{number}.wav,{name},{at},{at + 1},joy" for at, name in enumerate(names.split())]
    return len(table(folder, "\n".join(rows), **settings).speakers)


@pytest.mark.parametrize("outputs", ["", ",p(joy)"])
@pytest.mark.parametrize(
    "files", ["SPEAKER_00 SPEAKER_01/SPEAKER_00 SPEAKER_02", "spk0/spk0/spk0/spk1", "Speaker1 Speaker2/" * 2]
)
def test_a_diarisers_names_count_within_their_file(tmp_path, files, outputs):
    assert count_speakers(tmp_path, files, outputs) == 4
    assert count_speakers(tmp_path, files, outputs, numbered_speakers="people") < 4


@pytest.mark.parametrize("files", ["1 2 3/1 3/2 3", "A B C/B C", "spk0/spk1/spk2/spk0", "1/1/1/2/3"])
def test_people_keep_their_numbers_over_sessions(tmp_path, files):
    assert count_speakers(tmp_path, files) == 3


@pytest.mark.parametrize(("files", "outputs"), [("1 2/1 2", ""), ("0 1/0 1", ""), ("A B/A B", ""), ("B A/B", ",p(x)")])
def test_a_count_that_may_be_either_is_asked_about(tmp_path, files, outputs):
    with pytest.raises(EmemeError, match="numbered_speakers=per_file.*numbered_speakers=people"):
        count_speakers(tmp_path, files, outputs)
    assert count_speakers(tmp_path, files, outputs, numbered_speakers="people") == 2
    assert count_speakers(tmp_path, files, outputs, numbered_speakers="per_file") == len(
        files.replace("/", " ").split()
    )


@pytest.mark.parametrize(
    ("tails", "names"),
    [
        (["anna 87 <NA>", "anna 93 <NA>", "anna 1 0", "anna 0 <NA>", "anna None None", "anna - -"], ["anna"] * 6),
        (["Speaker 1 <NA>", "Anna Smith <NA> <NA>", "anna 7 1 0"], ["Speaker 1", "Anna Smith", "anna 7"]),
        (["Guest 1 <NA>", "Guest 2 <NA>", "ben 1 <NA>"], ["Guest 1", "Guest 2", "ben"]),
    ],
)
def test_an_rttms_confidence_is_no_part_of_a_name(tmp_path, tails, names):
    (tmp_path / "t.rttm").write_text("".join(f"SPEAKER a 1 0 1 <NA> <NA> {tail}\n" for tail in tails))
    assert [turn[2] for turn in read_rttm(tmp_path / "t.rttm")["a"]] == names

"""Every parser, on mangled files: a result or an EmemeError, never a crash. `--hypothesis-profile long` fuzzes."""

import contextlib
import io
import itertools
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ememe import EmemeError
from ememe.audio import AudioFile
from ememe.corpora.aibo import LabelFiles, Place
from ememe.corpora.emodb import read_words
from ememe.formats.annotations import read_ctm
from ememe.formats.ark import read_entry, write_record
from ememe.formats.kaldi import DataDir, read_table
from ememe.formats.partitur import read_partitur
from ememe.formats.sheet import read_sheet
from ememe.formats.tables import csv_text, read_csv
from ememe.formats.textgrid import read_textgrid
from ememe.recipe.config import read_conf
from tests.audio.test_audio import PCM, wav
from tests.corpora.test_own_data import CLEAN
from tests.corpora.test_readers import PARTITUR
from tests.formats.helpers import textgrid_text
from tests.helpers import ROOT

ARK_KEYS = b"a \0", b"b \0", b"c \0", b"d \0", b"e ["  # each with its record's first byte


def an_ark():
    file = io.BytesIO()
    write_record(file, "a", np.ones((2, 3), np.float32))
    write_record(file, "b", np.ones(2))
    compressed = (
        b"c \0BCM " + struct.pack("<ffii", 0, 1, 2, 1) + bytes(10) + b"d \0BCM2 " + struct.pack("<ffii", 0, 1, 1, 1)
    )
    return file.getvalue() + compressed + bytes(2) + b"e [\n 1 2\n 3 4 ]\n"


def ark(path):
    return [read_entry(f"{path}:{an_ark().index(key) + len(key) - 1}") for key in ARK_KEYS]


def sheet(path):
    own = read_sheet(path, ["file", "label"], ["speaker", "start", "end"])
    return own.ids("label"), own.seconds("start", "end")


def aibo(path):
    return LabelFiles({"segmentation.txt": [path]}, {"Ohm_01_900_00": Place("t", 0.0, 1.0)}).words()


def segments(path):
    return DataDir({"utt2spk": {"a": "s"}, "segments": read_table(path), "reco2dur": {"r": "3"}}).check()


PARSERS = {
    "sheet": (sheet, CLEAN.encode()),
    "textgrid": (read_textgrid, textgrid_text("emotion", [(1, 2, "a")], 3).encode()),
    "ctm": (read_ctm, b"a 1 0.5 0.25 word 1.0\n"),
    "partitur": (read_partitur, PARTITUR.encode()),
    "aibo": (aibo, b"Ohm_01_900_00_01 links 42 87\n"),
    "silb": (lambda path: read_words(path, "a01", 9), "".join(f"0.{i} s\n" for i in range(8)).encode() + b"1 .\n"),
    "segments": (segments, b"a r 0.5 -1 0\n"),
    "ark": (ark, an_ark()),
    "scp": (lambda path: read_entry(path.read_text("latin-1")), b"x.ark:2[0:1,1:2]"),
    "conf": (read_conf, (ROOT / "egs/custom/conf/recipe.toml").read_bytes()),
    "wav": (lambda path: AudioFile(str(path)).read(), wav(PCM[:20].tobytes())),
}
PIECES = st.sampled_from(
    [
        b"",
        b"\n",
        b" ",
        b'"',
        b",",
        b":",
        b"-",
        b"nan",
        b"inf",
        b"1e999",
        b"9" * 30,
        b"9" * 5000,
        b"\xff\x7f",
        "²".encode(),
    ]
)
EDITS = st.lists(
    st.tuples(st.integers(0, 999), st.integers(0, 6), PIECES | st.binary(max_size=4)), min_size=1, max_size=4
)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    (folder / "x.ark").write_bytes(an_ark())
    with contextlib.chdir(folder):
        yield Path("file")


@pytest.mark.parametrize("name", PARSERS)
@given(edits=EDITS)
def test_a_mangled_file_never_crashes_its_parser(scratch, name, edits):
    parse, content = PARSERS[name]
    scratch.write_bytes(content)
    parse(scratch)
    for place, length, piece in edits:
        place %= len(content) + 1
        content = content[:place] + piece + content[place + length :]
    scratch.write_bytes(content)
    with contextlib.suppress(EmemeError):
        parse(scratch)


@pytest.mark.parametrize("name", PARSERS)
def test_an_endless_number_never_crashes_a_parser(scratch, name):
    parse, content = PARSERS[name]
    for digit, length in itertools.product(re.finditer(rb"\d", content), (400, 5000)):
        scratch.write_bytes(content[: digit.end()] + b"9" * length + content[digit.end() :])
        try:
            parse(scratch)
        except EmemeError as error:
            assert str(error)


TEXT = st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1).map(str.strip).filter(bool)


@given(st.lists(TEXT | st.sampled_from(["=1+1", "@x", "-a", "+b", "'q", "NA", "03", 'a"b']), min_size=1, max_size=5))
def test_any_label_survives_csv_and_textgrid_as_text(scratch, labels):
    import pandas as pd

    scratch.write_text(csv_text(pd.DataFrame({"label": labels, "n": 1})), "utf-8")
    assert read_csv(scratch)["label"].tolist() == labels
    assert not any(
        line.lstrip('"').startswith(("=", "@", "-a", "+b")) for line in scratch.read_text("utf-8").split("\n")
    )
    intervals = [(float(i), i + 0.5, label) for i, label in enumerate(labels)]
    scratch.write_text(textgrid_text("emotion", intervals, 9), "utf-8")
    assert read_textgrid(scratch) == {"emotion": intervals}

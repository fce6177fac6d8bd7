import pickle
import struct
import sys

import kaldiio
import numpy as np
import pytest

from ememe import EmemeError
from ememe.formats.ark import read_entry, write_record
from ememe.formats.kaldi import DataDir, read_table
from tests.helpers import ROOT, need_program, run

TABLES = {
    "utt2spk": "13_1-a 13_1\n1_2-a 1_2\n1_2-b 1_2\n1_4-a 1_4\n",
    "segments": "13_1-a r1 0 -1\n1_2-a r2 0 1 1\n1_2-b r2 1 2\n1_4-a r3 0 0.05\n",
    "wav.scp": "r1 a b.wav\nr2 c.wav\nr3 d.wav\n",
    "utt2label": "1_4-a NA\n1_2-b joy\n13_1-a None\n1_2-a anger\n",
    "utt2mine": "13_1-a 1\n1_2-a 2\n1_2-b 3\n",
    "spk2age": "13_1 9\n1_2 10\n1_4 11\n",
}


def tool(name, *arguments, **options):
    return run(sys.executable, ROOT / "utils" / f"{name}_data_dir.py", *arguments, **options).said


@pytest.fixture
def data(tmp_path):
    (tmp_path / "all").mkdir()
    for name, text in TABLES.items():
        (tmp_path / "all" / name).write_text(text)
    return tmp_path / "all"


def test_fix_sorts_drops_and_keeps_a_backup(data):
    assert "utt2mine: has no line for the utterance '1_4-a'" in tool("validate", data, ok=False)
    tool("fix", data, env={"LC_ALL": "en_US.UTF-8"})
    tool("validate", data)
    assert (data / "utt2label").read_text() == "13_1-a None\n1_2-a anger\n1_2-b joy\n"
    assert list(read_table(data / "wav.scp")) == ["r1", "r2"]
    assert (data / ".backup/1/utt2label").read_text() == TABLES["utt2label"]


def test_split_subset_and_combine_carry_every_table(data, tmp_path):
    tool("fix", data)
    tool("split", data, 2)
    assert [read_table(data / f"split2/{n}/spk2age") for n in (1, 2)] == [{"1_2": "10"}, {"13_1": "9"}]
    tool("combine", tmp_path / "again", data / "split2/1", data / "split2/2")
    assert DataDir.read(tmp_path / "again").tables == DataDir.read(data).tables
    (tmp_path / "speakers").write_text("1_2\n")
    tool("subset", "--spk-list", tmp_path / "speakers", data, tmp_path / "some")
    assert read_table(tmp_path / "some/utt2mine") == {"1_2-a": "2", "1_2-b": "3"}
    assert "already holds" in tool("subset", "--first", 1, data, tmp_path / "again", ok=False)


@pytest.mark.parametrize("line", ["1_2-b r2 2 1", "1_2-b r2 one 2", "1_2-b r2 0 nan", "1_2-b r2"])
def test_a_bad_segment_names_its_line(data, line):
    (data / "segments").write_text(TABLES["segments"].replace("1_2-b r2 1 2", line))
    with pytest.raises(EmemeError, match="segments:3: 1_2-b"):
        DataDir.read(data).check()


@pytest.mark.parametrize("shape", [(5,), (2, 3)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_record_is_written_as_kaldiio_writes_it(tmp_path, shape, dtype):
    values = np.asfortranarray(np.random.default_rng(0).normal(size=shape), dtype)
    kaldiio.save_ark(str(tmp_path / "theirs.ark"), {"größe": values})
    with (tmp_path / "ours.ark").open("wb") as file:
        offset = write_record(file, "größe", values)
    assert (tmp_path / "ours.ark").read_bytes() == (tmp_path / "theirs.ark").read_bytes()
    assert np.array_equal(read_entry(f"{tmp_path}/ours.ark:{offset}"), values)


@pytest.mark.parametrize(("program", "shape"), [("copy-feats", (2, 3)), ("copy-vector", (6,))])
def test_writing_needs_no_kaldiio_and_gives_kaldis_own_bytes(tmp_path, program, shape):
    need_program(program)
    code = f"""import sys; sys.modules["kaldiio"] = None
import numpy as np; from ememe.formats.ark import write_record
with open("ours.ark", "wb") as file:
    for key in "ab": write_record(file, key, np.arange(6, dtype=np.float32).reshape({shape}) / 7)"""
    run(sys.executable, "-c", code, cwd=tmp_path)
    run(program, "ark:ours.ark", "ark:copy.ark", cwd=tmp_path)
    assert (tmp_path / "ours.ark").read_bytes() == (tmp_path / "copy.ark").read_bytes()


def test_reading_without_kaldiio_names_the_extra(tmp_path, monkeypatch):
    with (tmp_path / "a.ark").open("wb") as file:
        write_record(file, "a", np.ones(2))
    monkeypatch.setitem(sys.modules, "kaldiio", None)
    with pytest.raises(EmemeError, match=r"needs kaldiio.*\[recipes\]"):
        read_entry(f"{tmp_path}/a.ark:2")


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_an_ark_runs_no_code(tmp_path):
    mark = tmp_path / "ran"
    (tmp_path / "a.ark").write_bytes(b"key PKL" + pickle.dumps(Touch(mark)))
    for entry in (
        f"{tmp_path}/a.ark:4",
        f"touch {mark} |",
        f"| touch {mark}",
        f"touch {mark} |:12",
        f"touch {mark} |[0:1]",
    ):
        with pytest.raises(EmemeError):
            read_entry(entry)
    assert not mark.exists()


def test_a_huge_header_is_refused_under_a_memory_cap(tmp_path):
    for name, rows in (("huge", 2**31 - 1), ("large", 16_000)):
        (tmp_path / name).write_bytes(b"\0BFM " + struct.pack("<bibi", 4, rows, 4, rows) + np.zeros(9).tobytes())
    code = """import resource, sys; from ememe.formats.ark import read_entry; from ememe.errors import run_program
resource.setrlimit(resource.RLIMIT_AS, (700 << 20,) * 2); run_program(lambda: read_entry(sys.argv[1]))"""
    options = {"ok": False, "timeout": 20, "env": {"OPENBLAS_NUM_THREADS": "1"}}
    assert "beyond the limit" in run(sys.executable, "-c", code, tmp_path / "huge", **options).said
    assert "ends early" in run(sys.executable, "-c", code, tmp_path / "large", **options).said

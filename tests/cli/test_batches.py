"""A batch gives the bytes of a plain run, however it is spread or interrupted, and does nothing twice."""

import os
import re
import shutil
import signal
import stat
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import soundfile

from ememe.audio import write_wav
from ememe.pretrained import READY
from ememe.recognition.storage import load, save
from tests.helpers import EMEME, ENVIRONMENT, RATE, need_module, run, speech
from tests.web.servers import has_ended, two_sided_call, wait_until

NAMES = [f"calls/{letter}.wav" for letter in "abcdefgh"]
TABLES = ("-o", "out/rows.csv", "--summary", "out/summary.csv")
PAGES = ("--format", "html", "-o", "out", "--summary", "out/summary.csv")


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    """The last has two sides, so that a table learns late of its column `speaker`."""
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(NAMES):
        write_wav(tmp_path / name, [speech(*["anger", "sadness"][number % 2 :], seed=number)])
    soundfile.write(NAMES[-1], two_sided_call(["anger"], ["sadness"]), RATE)


def predict(*line, **options):
    return run(*EMEME, "predict", *line, **options).said


def taken(folder="out"):
    """Return the bytes of what users see there, and remove all."""
    files = {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}
    shutil.rmtree(folder)
    assert files
    return files


def watched():
    """List the calls as commands that leave a trace, and that wait while there is a file `hold.LETTER`."""
    with open("wav.scp", "w") as table:
        for name in NAMES:
            key = name[6]
            print(f"{key} echo {key} >> trace; while [ -e hold.{key} ]; do sleep 0.02; done; cat {name} |", file=table)
    return "--allow-pipes", "wav.scp"


def opened():
    """Return the letters of the calls that were opened since the last time."""
    with open("trace", "a+") as trace:
        trace.seek(0)
        letters = "".join(sorted(trace.read().split()))
        trace.truncate(0)
    return letters


@pytest.mark.parametrize(
    "outputs",
    [
        TABLES,
        PAGES,
    ],
    ids=str,
)
def test_any_number_of_jobs_gives_the_same_bytes(outputs):
    found = []
    for jobs in (("--nj", 1), ("--nj", 3), ("--nj", 2, "--cmd", "run_local.py")):
        said = predict("calls/a.wav", "missing.wav", *NAMES[1:], *outputs, *jobs, ok=False, env={"OMP_NUM_THREADS": ""})
        assert "missing.wav: no such audio file" in said and "1 of 9 recordings failed" in said
        found.append(taken())
    assert found[0] == found[1] == found[2]


def test_a_slurm_cluster_gives_the_same_bytes_and_goes_on_from_a_local_run(cluster):
    predict("calls", *TABLES)
    plain = taken()
    predict(*NAMES[:3], *TABLES)
    assert "3 of 8" in predict("calls", *TABLES, "--nj", 2, "--cmd", "run_slurm.py --mem 500M", env=cluster)
    assert taken() == plain
    assert "Slurm refused" in predict("calls", *TABLES, "--cmd", "run_slurm.py -p none", env=cluster, ok=False)
    assert "needs an --output" in predict("calls", "--cmd", "run_slurm.py", ok=False)


def as_in_a_terminal():
    """A shell has what it runs in the background ignore Ctrl-C."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize(("outputs", "jobs"), [(TABLES, 1), (PAGES, 2)], ids=str)
def test_a_batch_that_is_stopped_three_times_gives_the_same_bytes(outputs, jobs):
    line = [*EMEME, "predict", *watched(), *outputs, "--nj", str(jobs)]
    run(*line)
    plain = taken()
    for held, ending in (("cd", signal.SIGKILL), ("ef", signal.SIGINT), ("gh", signal.SIGKILL)):
        opened()
        for letter in held:
            Path(f"hold.{letter}").touch()
        with subprocess.Popen(line, env=ENVIRONMENT, stderr=subprocess.PIPE, preexec_fn=as_in_a_terminal) as batch:
            wait_until(lambda: held[jobs - 1] in Path("trace").read_text())  # noqa: B023
            children = [child for child in psutil.Process(batch.pid).children() if child.name() != "bash"]
            batch.send_signal(ending)
            batch.wait()
            wait_until(lambda: all(map(has_ended, children)))  # noqa: B023
            for letter in held:
                os.remove(f"hold.{letter}")
            assert b"Traceback" not in batch.stderr.read() and not os.path.exists("out/summary.csv")
    opened()
    run(*line)
    assert opened() == "gh"
    hidden = [name for name in os.listdir("out") if name[0] == "."]
    assert all(name.endswith((".stamp.json", ".ememe-results")) for name in hidden) and taken() == plain


def test_a_full_disk_loses_no_finished_work():
    line = ("calls", "-o", "out/rows.jsonl")
    predict(*line)
    plain = taken()
    said = run("bash", "-c", 'ulimit -f 2 && exec "$@"', "bash", *EMEME, "predict", *line, ok=False).said
    assert "rows.jsonl" in said and "too large" in said and not os.path.exists("out/rows.jsonl")
    assert "recordings are as an earlier run" in predict(*line) and taken() == plain


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "speakers", "vtt", "html"])
def test_only_what_is_new_or_changed_is_done_again(kind):
    line = (*watched(), "--format", kind, "-o", "out" if kind in ("vtt", "html") else "out/rows")
    Path("wav.scp").write_text(Path("wav.scp").read_text().partition("\n")[2])
    predict(*line)
    opened()
    watched()
    before = os.stat(NAMES[1])
    write_wav(Path(NAMES[1]), [speech("sadness", seed=1)[::-1]])
    os.utime(NAMES[1], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.stat(NAMES[1]).st_size == before.st_size
    predict(*line)
    assert opened() == "ab"
    resumed = taken()
    predict(*line)
    assert taken() == resumed


def test_a_missing_page_is_made_again_and_an_edited_one_is_kept():
    line = (*watched(), *PAGES)
    predict(*line)
    opened()
    os.remove("out/c.html")
    os.chmod("out/b.html", 0o664)
    predict(*line)
    assert opened() == "c"
    with open("out/d.html", "a") as page:
        page.write("mine")
    assert "d.html: would be overwritten" in predict(*line, ok=False) and opened() == ""


def test_a_namesake_renames_no_other_file_and_a_second_mention_makes_none():
    predict("calls", "--format", "srt", "-o", "out")
    shutil.copy(NAMES[1], "calls/a.wave")
    assert "7 of 10" in predict("calls", NAMES[2], "--format", "srt", "-o", "out")
    assert set(taken()) == {f"{stem}.srt" for stem in (*"abcdefgh", "a.wav", "a.wave")}


def test_a_second_run_waits_and_a_second_shard_spoils_nothing():
    line = [*EMEME, "predict", *watched(), "-o", "rows.csv", "--nj", "1", "--shard"]
    for letter in "abcdefgh":
        Path(f"hold.{letter}").touch()
    with ExitStack() as stack:
        runs = []
        for shard, is_under_way in (
            ("1/2", opened),
            ("2/2", opened),
            ("2/2", lambda: b"waiting" in runs[2].stderr.readline()),
        ):
            runs.append(stack.enter_context(subprocess.Popen([*line, shard], env=ENVIRONMENT, stderr=subprocess.PIPE)))
            wait_until(is_under_way)
        for hold in Path().glob("hold.*"):
            hold.unlink()
        said = b"".join(each.stderr.read() for each in runs).decode()
    assert "holds the shard" in said and "Errno" not in said
    assert set(pd.concat(map(pd.read_csv, Path().glob("rows.csv*")))["file"]) == set("abcdefgh")


def test_batches_to_different_folders_leave_each_others_summaries_alone():
    Path("hold.b").touch()
    line = [*EMEME, "predict", *watched(), "-o", "first/rows.csv", "--summary", "first.csv", "--nj", "1"]
    with subprocess.Popen(line, env=ENVIRONMENT) as first:
        wait_until(opened)
        predict("calls", "-o", "second/rows.csv", "--summary", "second.csv")
        os.remove("hold.b")
    assert first.returncode == 0 and len(pd.read_csv("first.csv")) == len(pd.read_csv("second.csv"))


def test_another_model_or_option_reuses_nothing(tmp_path):
    shutil.copytree(READY, "mine")
    line = (*watched(), *TABLES, "--model", "mine")
    predict(*line)
    changed = load("mine")
    changed.decoder["change_cost"] += 1
    save(changed, tmp_path / "mine")
    enrolled = ("--enrol", shutil.copy(NAMES[0], "voice.wav"), "--channels", "mix")
    for more in ((), ("--min-score", 0.5), enrolled, enrolled):
        opened()
        shutil.copy(NAMES[1], "voice.wav")
        predict(*line, *more)
        assert opened() == "abcdefgh"
    (store,) = tmp_path.glob("out/*.ememe-results")
    assert len(set(os.listdir(store)) - {"lock"}) == len(NAMES) and stat.S_IMODE(store.stat().st_mode) == 0o700


def test_changed_turns_or_words_redo_their_recording_alone(tmp_path):
    turns = "".join(f"SPEAKER {name[6]} 1 0.5 1.5 <NA> <NA> ann <NA> <NA>\n" for name in NAMES)
    (tmp_path / "words").mkdir()
    for name in NAMES:
        (tmp_path / f"words/{name[6]}.ctm").write_text(f"{name[6]} 1 0.8 0.4 so\n")
    (tmp_path / "all.rttm").write_text(turns)
    line = (*watched(), *TABLES, "--speakers", "all.rttm", "--words", "words")
    predict(*line)
    opened()
    (tmp_path / "all.rttm").write_text(turns.replace("ann", "bo", 1))
    (tmp_path / "words/c.ctm").write_text("c 1 0.8 0.4 no\n")
    predict(*line)
    rows = pd.read_csv("out/rows.csv").drop_duplicates("file").set_index("file")
    assert opened() == "ac" and rows.loc["a", "speaker"] == "bo" and rows.loc["c", "text"] == "no"


def test_adaptation_across_a_kaldi_directory_does_not_depend_on_the_jobs(tmp_path, emodb):
    for name, clip in zip(NAMES, ("03a01Wa", "08a01Na", "03a02Ta", "08a01Wa", "03a01Nc")):
        shutil.copy(emodb / f"wav/{clip}.wav", name)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/wav.scp").write_text("".join(f"{name[6]} {name}\n" for name in NAMES[:5]))
    (tmp_path / "data/utt2spk").write_text("a ann\nb bo\nc ann\nd bo\ne ann\n")
    wanted = load().predict("data", adapt=True)
    assert wanted[-1]["scores"] != load().predict(NAMES[4], adapt=True)[-1]["scores"]
    predict("data", "--adapt", "--nj", 3, "-o", "rows.jsonl")
    assert pd.read_json("rows.jsonl", lines=True, precise_float=True).to_dict("records") == wanted
    shutil.copy(NAMES[1], NAMES[0])
    assert "2 of 5" in predict("data", "--adapt", "-o", "rows.jsonl")


def test_shards_are_fixed_and_cover_all_once():
    def lines(*line):
        return run(*EMEME, "predict", *line).stdout.splitlines()

    shards = [lines("calls", "--shard", f"{number}/3") for number in (1, 2, 3)]
    assert sorted(sum(shards, [])) == sorted(lines("calls")) and sum(map(bool, shards)) > 1
    assert lines(*NAMES[1:], "--shard", "2/3") == [line for line in shards[1] if b"a.wav" not in line]
    assert "the first is 1/8" in predict("calls", "--shard", "0/3", ok=False)


def test_shards_share_a_folder_and_never_a_file():
    predict("calls", *PAGES[:4])
    plain = taken()
    lines = [[*EMEME, "predict", "calls", *PAGES[:4], "--shard", f"{number}/2"] for number in (1, 2)]
    assert [each.wait() for each in [subprocess.Popen(line, env=ENVIRONMENT) for line in lines]] == [0, 0]
    assert taken() == plain
    predict("calls", *TABLES, "--shard", "1/1000")
    assert pd.read_csv("out/rows.csv").empty and pd.read_csv("out/summary.csv").empty
    assert "holds the shard 1/1000" in predict("calls", *TABLES, "--shard", "2/1000", ok=False)


def test_a_failed_file_has_a_row_and_is_tried_again(tmp_path):
    (tmp_path / "calls/b.wav").write_text("no audio")
    predict("calls", *TABLES, ok=False)
    summary = pd.read_csv("out/summary.csv")
    failed = summary.dropna(subset="error")
    assert len(failed) == 1 and "cannot be read as audio" in failed["error"].item() and summary.columns[-1] == "error"
    assert failed["file"].item().endswith("b.wav") and failed["seconds"].isna().all()
    assert "7 of 8" in predict("calls", *TABLES, ok=False)
    predict("calls/b.wav", "--summary", "alone.csv", ok=False)
    assert pd.read_csv("alone.csv")["error"].notna().tolist() == [True]
    predict("calls/b.wav", "missing.wav", *TABLES, ok=False)
    assert pd.read_csv("out/summary.csv").equals(summary) and "7 of 8" in predict("calls", *TABLES, ok=False)


def test_a_crash_costs_one_recording(tmp_path):
    (tmp_path / "wav.scp").write_text(f"a {NAMES[0]}\nb kill -9 $PPID |\nc {NAMES[2]}\nd {NAMES[3]}\n")
    for _ in range(2):  # the second time, it alone is due
        assert "1 of 4 recordings failed" in predict("--allow-pipes", "wav.scp", *TABLES, "--nj", 2, ok=False)
    assert pd.read_csv("out/summary.csv")["error"].str.contains("crashed").tolist() == [False, True, False, False]


def test_a_folder_of_pages_tells_no_path(tmp_path):
    write_wav(tmp_path / "calls/silent.wav", [np.zeros(RATE)])
    predict(tmp_path / "calls", "calls/missing.wav", *PAGES[:4], ok=False)
    assert not [path for path in tmp_path.glob("out/**/*") if path.is_file() and b"calls/" in path.read_bytes()]
    assert f"no speech was found in {tmp_path}/calls/silent.wav" in predict(tmp_path / "calls", *PAGES[:4])


def test_parquet_has_the_table_of_csv_or_names_its_engine():
    need_module("pyarrow")
    for name in ("rows.csv", "rows.parquet"):
        predict("calls", "--min-score", 0.6, "-o", name)
    pd.testing.assert_frame_equal(pd.read_parquet("rows.parquet"), pd.read_csv("rows.csv"))
    shutil.copy(NAMES[0], os.fsdecode(b"calls/\xe4.wav"))
    predict("calls", "-o", "odd.parquet")
    assert r"calls/\xe4.wav" in set(pd.read_parquet("odd.parquet")["file"])
    without = "import sys; sys.modules['pyarrow'] = None; from ememe.cli.main import main; main()"
    said = run(sys.executable, "-c", without, "predict", "calls", "-o", "new.parquet", ok=False).said
    assert "needs pyarrow" in said and "'.[parquet]'" in said


def test_a_log_shows_the_progress_and_the_time_left():
    sooner = "import ememe.progress as p; p.LOG_SECONDS = 0.05; from ememe.cli.main import main; main()"
    Path("hold.c").touch()
    line = [sys.executable, "-c", sooner, "predict", *watched(), "--nj", "1", "-o", "rows.csv"]
    with subprocess.Popen(line, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as batch:
        shown = next(text for text in batch.stderr if text.startswith("2 of"))
        os.remove("hold.c")
    assert re.fullmatch(r"2 of 8 files done in 00:\d\d; \d\d:\d\d left\n", shown)

"""One contract for both launchers, the second on a real Slurm."""

import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

from ememe import EmemeError
from ememe.recipe.launchers import interface
from ememe.recipe.launchers.interface import parse
from ememe.recipe.launchers.slurm import sbatch_options
from tests.helpers import ENVIRONMENT, ROOT, predictions, recipe, run

RUN_SLURM = [sys.executable, ROOT / "utils" / "run_slurm.py"]


@pytest.fixture(params=["local", "slurm"])
def launcher(request):
    environment = request.getfixturevalue("cluster") if request.param == "slurm" else {}
    return [sys.executable, ROOT / "utils" / f"run_{request.param}.py"], environment


def test_it_blocks_keeps_a_log_per_job_and_keeps_words_as_text(launcher, tmp_path):
    (line, environment), folder = launcher, tmp_path / "a 100%j"
    folder.mkdir()
    words = [
        "--mem",
        "100M",
        "--num-threads",
        1,
        "JOB=2:4",
        "log/x.JOB.log",
        "echo",
        "JOB: $(touch x) 'a'",
        "|",
        "tr",
        "a",
        "b",
    ]
    run(*line, *words, env=environment, cwd=folder)
    assert sorted(os.listdir(folder / "log")) == ["x.2.log", "x.3.log", "x.4.log"] and not (folder / "x").exists()
    assert "\n3: $(touch x) 'b'\n" in (folder / "log/x.3.log").read_text()


@pytest.mark.parametrize("failure", ["exit 3", "kill -9 $$"])
def test_one_failed_job_fails_the_whole_and_shows_its_log(launcher, tmp_path, failure):
    command = f"if [ JOB = 2 ]; then echo last $((6*7)); {failure}; fi"
    said = run(
        *launcher[0], "JOB=1:3", "x.JOB.log", "bash", "-c", command, env=launcher[1], cwd=tmp_path, ok=False
    ).said
    assert "1 of 3 jobs failed" in said and "x.2.log" in said and "last 42" in said


def test_ctrl_c_ends_the_jobs(launcher, tmp_path):
    line = [*launcher[0], "JOB=1:2", "x.JOB.log", "bash", "-c", "echo $$ > pid.JOB; exec sleep 60"]
    process = subprocess.Popen(
        line,
        env=ENVIRONMENT | launcher[1],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while len(ids := [int(text) for path in tmp_path.glob("pid.*") if (text := path.read_text())]) < 2:
        assert process.poll() is None
        time.sleep(0.05)
    jobs = [psutil.Process(number) for number in ids]
    process.send_signal(signal.SIGINT)
    assert process.wait(20) == 130
    assert all(job.status() == psutil.STATUS_ZOMBIE for job in psutil.wait_procs(jobs, 10)[1])


def test_slurm_gets_resources_and_site_options(cluster, tmp_path):
    line = [*RUN_SLURM, "--mem", "1G", "--num-threads", 2]
    run(*line, "--partition", "short", "x.log", "env", env=cluster, cwd=tmp_path)
    wanted = {"SLURM_MEM_PER_NODE=1024", "SLURM_CPUS_PER_TASK=2", "SLURM_JOB_PARTITION=short"}
    assert wanted <= set((tmp_path / "x.log").read_text().splitlines())
    assert "Slurm refused" in run(*line, "--gpu", 1, "x.log", "env", env=cluster, cwd=tmp_path, ok=False).said
    assert {"--gres=gpu:2", "--array=1-9%3"} <= set(
        sbatch_options(parse("--gpu 2 --max-jobs-run 3 J=1:9 J.log ls".split()))
    )


@pytest.mark.parametrize(
    ("typed", "passed_on"),
    [
        ("-p short", "-p short"),
        ("-pshort -A x -Ay", "-p short -A x -A y"),
        ("-O", "-O"),
        ("-Osp short -koff", "-O -s -p short --no-kill=off"),
        ("--exclusive", "--exclusive"),
        ("--requeue -t 5 --contiguous", "--requeue -t 5 --contiguous"),
        ("--exclusive user --nice -5 --nice", "--exclusive=user --nice=-5 --nice"),
        ("--export A=1 --time=1:00 --site-flag -M far", "--export=A=1 --time=1:00 --site-flag -M far"),
        ("-V -sync y --mem 0 --gpu 0 -Q --wait", ""),
        ("--mem 1500K", "--mem=2M"),
    ],
)
@pytest.mark.parametrize("line", ["{} x.log ls -l", "{} JOB=1:2 x.JOB.log ls -l", "JOB=1 {} x.log ls -l"])
def test_options_are_told_from_the_log_and_the_command(typed, passed_on, line):
    request = parse(line.format(typed).split())
    assert request.log.startswith("x.") and request.command == ["ls", "-l"]
    assert sbatch_options(request)[4:] == passed_on.split()


@pytest.mark.parametrize("typed", ["--num_threads 4 --max_jobs_run=2", "-pe smp 4 -tc 2"])
def test_kaldis_other_spellings_are_understood(typed):
    options = sbatch_options(parse(f"{typed} JOB=1:5 JOB.log ls".split()))
    assert {"--cpus-per-task=4", "--array=1-5%2"} <= set(options) and len(options) == 4


@pytest.mark.parametrize(
    ("typed", "message"),
    [("-p", "-p needs a value"), ("-o out", "must name it"), ("--config a.conf", "slurm.pl"), ("--gpu a", "whole")],
)
def test_options_that_cannot_work_are_refused(typed, message):
    with pytest.raises(EmemeError, match=message):
        sbatch_options(parse(f"{typed} JOB=1:2 JOB.log ls".split()))


def test_both_launchers_take_sbatchs_short_options_and_flags(launcher, tmp_path):
    line, environment = launcher
    options = "-pshort -A lab -J mine -c 2 -Q -V -O --no-requeue --exclusive".split()
    run(*line, *options, "x.log", "env", env=environment, cwd=tmp_path)
    assert os.listdir(tmp_path) == ["x.log"]
    if environment:
        wanted = {"SLURM_JOB_PARTITION=short", "SLURM_JOB_ACCOUNT=lab", "SLURM_JOB_NAME=mine", "SLURM_CPUS_PER_TASK=2"}
        assert wanted <= set((tmp_path / "x.log").read_text().splitlines())


@pytest.mark.parametrize(
    ("command", "state"),
    [("scancel $SLURM_ARRAY_JOB_ID; sleep 60", "CANCELLED"), ("kill -9 $SLURM_TASK_PID", "FAILED")],
)
def test_a_job_that_slurm_saw_killed_is_not_waited_for(cluster, tmp_path, command, state):
    said = run(*RUN_SLURM, "x.log", "bash", "-c", command, env=cluster, cwd=tmp_path, ok=False, timeout=30).said
    assert "It was killed" in said and f"Slurm reports {state}" in said


def test_a_log_may_end_long_after_slurm_saw_the_job_end(cluster, tmp_path):
    """The job hides its log, as a slow file system would. The user's squeue filter hides the job."""
    command = "mv x.log hidden; sleep 2; echo the cause; exit 3"
    environment = ENVIRONMENT | cluster | {"SQUEUE_PARTITION": "short"}
    line = [*RUN_SLURM, "x.log", "bash", "-c", command]
    with subprocess.Popen(line, env=environment, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while not interface.has_ended(tmp_path / "hidden"):
            assert process.poll() is None
            time.sleep(0.1)
        time.sleep(7)
        (tmp_path / "hidden").rename(tmp_path / "x.log")
        said = process.communicate(timeout=20)[1]
    assert "| the cause" in said and "killed" not in said


def test_jobs_on_another_cluster_are_watched_and_cancelled_there(tmp_path):
    """Slurm reaches other clusters only through its database, so these programs stand in for it."""
    programs = {
        "sbatch": "echo 'Welcome!'; echo '17;far'",
        "squeue": """case "$*" in *--clusters=far*) printf 'CLUSTER: far\\nRUNNING|None\\n';;
            *) echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1;; esac""",
        "scancel": "",
    }
    for name, body in programs.items():
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$*" >> {name}.calls\n{body}\n')
        (tmp_path / name).chmod(0o755)
    environment = ENVIRONMENT | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    process = subprocess.Popen([*RUN_SLURM, "-M", "near,far", "x.log", "ls"], env=environment, cwd=tmp_path)
    asked = tmp_path / "squeue.calls"
    while not asked.exists() or len(asked.read_text().splitlines()) < 2:
        assert process.poll() is None
        time.sleep(0.1)
    process.terminate()
    assert process.wait(20) == 130
    assert (tmp_path / "sbatch.calls").read_text().endswith(" -M near,far\n")
    assert (tmp_path / "scancel.calls").read_text() == "--clusters=far 17\n"


def test_files_are_waited_for_until_patience_ends(tmp_path, monkeypatch):
    late = tmp_path / "late"
    threading.Timer(0.3, late.touch).start()
    assert interface.wait_for([tmp_path, late]) and os.listdir(tmp_path) == ["late"]
    monkeypatch.setattr(interface, "PATIENCE", 0.3)
    assert not interface.wait_for([late, tmp_path / "no folder" / "never"])


def test_the_logs_of_kaldis_cluster_launchers_are_understood(tmp_path):
    for status in (0, 2):
        (tmp_path / str(status)).write_text(f"# Finished at Sat Jan  2 10:00:00 UTC 2021 with status {status}\n")
    said = interface.failure([tmp_path / "0", tmp_path / "2"])
    assert "1 of 2 jobs failed" in said and "killed" not in said


def test_a_recipe_gives_the_same_on_slurm_and_through_a_sites_launcher(cluster, small_corpus, small_work, tmp_path):
    site = tmp_path / "queue.pl"
    site.write_text(f'#!/bin/sh\necho "$*" >> {tmp_path}/lines\nexec {sys.executable} {ROOT}/utils/run_local.py "$@"\n')
    site.chmod(0o755)
    options = ("--corpus", small_corpus, "--units", "vad", "--feats", "batliner", "--models", "linear", "--nj", 2)
    for name, cmd in (("slurm", "run_slurm.py --mem 2G"), ("site", f"{site} --config x.conf")):
        recipe("custom", tmp_path / f"{name} JOB", *options, "--cmd", cmd, "--stop-stage", 6, env=cluster)
        assert predictions(tmp_path / f"{name} JOB") == predictions(small_work)
    lines = (tmp_path / "lines").read_text()
    assert lines.count("--config x.conf JOB=1:") == 3 and str(tmp_path) not in lines

"""One contract for both launchers, the second on a real Slurm."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from ememe.launchers.arguments import parse
from ememe.launchers.slurm import sbatch_options
from tests.helpers import ENVIRONMENT, ROOT, need, predictions, recipe, run
from tests.peers import slurm


@pytest.fixture(scope="module")
def cluster():
    need("Slurm and munge", slurm.AVAILABLE)
    with slurm.cluster() as environment:
        yield environment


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
    line = [sys.executable, ROOT / "utils/run_slurm.py", "--mem", "1G", "--num-threads", 2]
    run(*line, "--partition", "short", "x.log", "env", env=cluster, cwd=tmp_path)
    wanted = {"SLURM_MEM_PER_NODE=1024", "SLURM_CPUS_PER_TASK=2", "SLURM_JOB_PARTITION=short"}
    assert wanted <= set((tmp_path / "x.log").read_text().splitlines())
    assert "Slurm refused" in run(*line, "--gpu", 1, "x.log", "env", env=cluster, cwd=tmp_path, ok=False).said
    assert {"--gres=gpu:2", "--array=1-9%3"} <= set(
        sbatch_options(parse("--gpu 2 --max-jobs-run 3 J=1:9 J.log ls".split()))
    )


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

"""How jobs share GPUs, of which torch is made to see some that are not there."""

from types import SimpleNamespace

import pytest
import torch

from ememe import pretrained, runtime
from ememe.recipe import jobs
from ememe.recipe.arguments import Options


@pytest.fixture
def two_gpus(monkeypatch):
    """Returns the numbers that were made the current device."""
    chosen = []
    monkeypatch.setenv("EMEME_DEVICE", "cuda")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda number: SimpleNamespace(total_memory=12e9))
    monkeypatch.setattr(torch, "zeros", lambda size, device: SimpleNamespace(device=torch.device(device)))
    monkeypatch.setattr(torch.backends, "cudnn", SimpleNamespace(allow_tf32=True))  # choosing a GPU changes these
    monkeypatch.setattr(torch.backends.cuda, "matmul", SimpleNamespace(allow_tf32=True))
    return chosen


def test_jobs_take_the_visible_gpus_in_turn_unless_one_is_named(two_gpus, monkeypatch):
    choose = pretrained.device.__wrapped__
    for job in "12345":
        monkeypatch.setenv("EMEME_JOB", job)
        choose()
    assert two_gpus == [0, 1, 0, 1, 0]
    monkeypatch.setenv("EMEME_DEVICE", "cuda:1")
    assert choose() == torch.device("cuda:1") and len(two_gpus) == 5


def test_tf32_is_off(two_gpus):
    pretrained.device.__wrapped__()
    assert not torch.backends.cudnn.allow_tf32 and not torch.backends.cuda.matmul.allow_tf32


@pytest.mark.parametrize(
    ("device", "takes_gpu", "nj", "count"),
    [("cuda", True, 0, 4), ("cuda:1", True, 0, 2), ("cuda", True, 5, 5), ("cuda", False, 0, 6), ("cpu", True, 0, 6)],
)
def test_each_job_knows_its_number_and_no_more_run_than_the_gpus_hold(
    two_gpus, monkeypatch, tmp_path, device, takes_gpu, nj, count
):
    monkeypatch.setenv("EMEME_DEVICE", device)
    monkeypatch.setattr(runtime, "usable_cores", lambda: 6)
    monkeypatch.setattr(runtime, "free_memory", lambda: 1e12)
    script = tmp_path / "01_note.py"
    script.write_text(
        "import json, os, sys\n"
        "for _, path in json.load(open(sys.argv[2])):\n"
        "    with open(path, 'w') as file: file.write(os.environ['EMEME_JOB'])\n"
    )
    notes = [tmp_path / f"{number}.txt" for number in range(12)]
    tasks = [jobs.Task(note.name, note, [note], 60, takes_gpu=takes_gpu) for note in notes]
    jobs.run_tasks(str(script), tasks, Options(nj=nj, cmd="local"), tmp_path / "data")
    assert {int(note.read_text()) for note in notes} == set(range(1, count + 1))

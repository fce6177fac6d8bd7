"""Running the tasks of `ememe predict`: here, in worker processes, or as the jobs of a launcher."""

import math
import os
import pickle
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from queue import SimpleQueue

from ememe.cli.outcomes import Outcome
from ememe.cli.tasks import Labeller, Plan, Task, failure
from ememe.errors import EmemeError, note, run_program
from ememe.progress import Progress
from ememe.runtime import local_job_count, usable_cores

BYTES_PER_SECOND = 5_000_000  # of audio files that one core labels, roughly
START_SECONDS = 0.5  # of a worker, which should get at least as much work
LOOK_AHEAD = 64  # tasks for each worker that may be done, and wait in memory, while an earlier and longer one is not
OWN_DESCRIPTORS = ("/dev/stdin", "/dev/fd/", "/proc/self/")  # which no other process can open

Fresh = Iterator[list[Outcome]]  # for each task that was due, in order


def outcomes(plan: Plan, labeller: Labeller, nj: int, cmd: str, stack: ExitStack) -> Iterator[tuple[int, Outcome]]:
    """Yield each recording's number and outcome, in order. All jobs end with the `stack`."""
    store = labeller.store
    if plan.count_due < plan.count:
        note(f"{plan.count - plan.count_due} of {plan.count} recordings are as an earlier run has labelled them")
    if not plan.count_due:
        fresh: Fresh = iter(())
    elif cmd:
        fresh = _on_launcher(plan, labeller, nj, cmd)
    else:
        fresh = _on_this_machine(plan, labeller, nj, stack)
    waiting: dict[int, Outcome] = {}  # since the recordings of one task need not be neighbours
    failed = []
    for task, is_due in plan.tasks():
        for number in sorted(number for number in waiting if number < task.numbers[0]):
            yield number, waiting.pop(number)
        found = store.read(task.key, task.recordings) if store and not is_due else next(fresh)
        if not found:
            raise EmemeError(f"the results of {task.recordings[0].name} were removed during this run; run it again")
        if any(outcome.error for outcome in found):
            failed.append(task.key)
        waiting |= zip(task.numbers, found)
        yield task.numbers[0], waiting.pop(task.numbers[0])
    yield from sorted(waiting.items())
    if store:
        for key in failed:  # they are tried again anyway, and their messages may hold paths
            store.remove(key)


def _on_this_machine(plan: Plan, labeller: Labeller, nj: int, stack: ExitStack) -> Fresh:
    cores, bytes_per_job = nj or usable_cores(), BYTES_PER_SECOND * START_SECONDS
    # Also for one new file of a large batch, so that its crash costs no other's rows.
    takes_workers = cores > 1 and plan.count > 1 and (nj or plan.bytes >= 2 * bytes_per_job)
    sources = (str(each.source) for task in plan.due() for each in task.recordings)
    if takes_workers and any(source.startswith(OWN_DESCRIPTORS) for source in sources):
        takes_workers = False
    wanted = min(cores, plan.count_due, nj or math.ceil(plan.bytes_due / bytes_per_job) or 1) if takes_workers else 1
    # A network's threads get the cores that the jobs leave. ONNX Runtime's results do not depend on their number.
    os.environ.setdefault("OMP_NUM_THREADS", str(cores // wanted))
    done = 0

    def counted(found: list[Outcome]) -> list[Outcome]:
        nonlocal done
        done += len(found)
        return found

    stack.enter_context(Progress(plan.count_due, "file", lambda: done))
    fresh = _in_workers(plan, labeller, nj, wanted, stack) if takes_workers else map(labeller.do, plan.due())
    return map(counted, fresh)


def _in_workers(plan: Plan, labeller: Labeller, nj: int, wanted: int, stack: ExitStack) -> Fresh:
    from concurrent.futures import ThreadPoolExecutor

    from ememe.workers import Crash, Worker

    threads = ThreadPoolExecutor(wanted)
    stack.callback(threads.shutdown, cancel_futures=True)  # after the workers have ended, for which they wait
    # One goes ahead, so that only one downloads or compiles what is not yet cached, and to show what each will hold.
    workers = [stack.enter_context(Worker(replace(labeller, job=1)))]
    workers[0].wait_until_ready()
    count = min(wanted, local_job_count(nj, wanted, workers[0].memory(), labeller.predictor.takes_gpu))
    workers += [stack.enter_context(Worker(replace(labeller, job=job))) for job in range(2, count + 1)]
    idle = SimpleQueue[Worker]()
    for worker in workers:
        idle.put(worker)

    def do(task: Task) -> list[Outcome]:
        worker = idle.get()
        try:
            return worker.submit(Labeller.do, task).result()
        except Crash as crash:
            return [failure(each, f"{each.name}: {crash}") for each in task.recordings]
        finally:
            idle.put(worker)

    return threads.map(do, plan.due(), buffersize=LOOK_AHEAD * count)


# The jobs of a launcher. Each is this module, run as a program, and leaves its outcomes in the store.


@dataclass
class _Share:
    """Every `step`th of the tasks that are due."""

    working_folder: Path
    pickled: Path  # the plan and the labeller
    first: int
    step: int

    @property
    def mark(self) -> Path:
        """The file that says that it is done."""
        return self.pickled.with_name(f"done.{self.first}")


def _on_launcher(plan: Plan, labeller: Labeller, nj: int, cmd: str) -> Fresh:
    from ememe.recipe import jobs as launching
    from ememe.recipe.arguments import Options

    store = labeller.store
    assert store is not None
    whole = launching.Task("all", None, [], plan.bytes_due / BYTES_PER_SECOND, takes_gpu=labeller.predictor.takes_gpu)
    count = min(launching.job_count(Options(nj=nj, cmd=cmd), [whole]), plan.count_due)
    labeller.warm_up()  # what must be downloaded is, since a node may have no network
    for earlier in store.folder.glob("run-*"):  # the jobs of a run that was killed stop when they find it gone
        shutil.rmtree(earlier, ignore_errors=True)
    home = store.folder / f"run-{secrets.token_hex(4)}"
    home.mkdir(0o700)
    with (pickled := home / "plan.pickle").open("wb") as file:
        pickle.dump((plan, labeller), file)
    for task in plan.due():
        store.remove(task.key)  # such as a failure, so that what is there counts as progress
    before = store.count()
    shares = [_Share(Path.cwd(), pickled, first, count) for first in range(count)]
    tasks = [launching.Task("share", share, [share.mark], 0) for share in shares]
    progress = Progress(sum(1 for _ in plan.due()), "file", lambda: store.count() - before)
    launching.run_jobs("predict", ["-P", "-m", __name__], tasks, Options(nj=count, cmd=cmd), home, progress)
    shutil.rmtree(home, ignore_errors=True)
    return (store.read(task.key, task.recordings) for task in plan.due())


def _run_job() -> None:
    from ememe.recipe.jobs import read_job

    ((_, share),) = read_job(Path(sys.argv[2]), _Share)
    os.chdir(share.working_folder)
    plan, labeller = pickle.loads(share.pickled.read_bytes())  # written for this job, as its script was
    for task in islice(plan.due(), share.first, None, share.step):
        if not share.pickled.exists():
            raise EmemeError("a later run has taken over")
        labeller.do(task)
    share.mark.touch()


if __name__ == "__main__":
    run_program(_run_job)

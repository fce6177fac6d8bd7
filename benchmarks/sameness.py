"""EmoDB's default experiments locally, on Slurm, and after three kills."""

from benchmarks.common import EMODB, fresh
from tests.helpers import predictions, recipe
from tests.peers import slurm
from tests.recipe.test_faults import kill_at

TIMED, HEADER = False, ["Run", "Results", "The same as the local run's, byte for byte"]


def runs():
    local, cluster, killed = (fresh(f"same-{name}") for name in ("local", "slurm", "killed"))
    recipe("emodb", local, "--corpus", EMODB)
    with slurm.cluster() as environment:
        recipe("emodb", cluster, "--corpus", EMODB, "--cmd", "run_slurm.py --mem 2G", "--nj", 3, env=environment)
    for pattern in (
        "data/*/feats/*/.*partial/feats.*.json",
        "exp/*/*/.model*/fold3/model.json",
        "exp/*/*/.decode*/fold2.csv",
    ):
        kill_at(killed, pattern, "--corpus", EMODB)
    recipe("emodb", killed, "--corpus", EMODB)

    def outcome(work):
        return predictions(work), [(work / "exp" / name).read_bytes() for name in ("results.csv", "final/arrays.npz")]

    for name, work in (("Slurm", cluster), ("Killed three times", killed)):
        yield [name, len(predictions(work)), outcome(work) == outcome(local)]


PARTS = (runs,)

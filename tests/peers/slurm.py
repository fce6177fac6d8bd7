"""A private one-node Slurm on the loopback address, for the tests and the benchmarks."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

PROGRAMS = {
    name: shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") for name in ("munged", "slurmctld", "slurmd")
}
AVAILABLE = all(PROGRAMS.values())


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def cluster():
    """Yields the environment that points Slurm's commands at it."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        home, host, user = Path(scratch), socket.gethostname().partition(".")[0], getpass.getuser()
        home.chmod(0o755)
        (home / "key").write_bytes(os.urandom(128))
        (home / "key").chmod(0o600)
        (home / "slurm.conf").write_text(f"""ClusterName=test
            SlurmctldHost={host}(127.0.0.1)
            SlurmctldPort={_free_port()}
            SlurmdPort={_free_port()}
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
            AuthInfo=socket={home}/munge
            SlurmUser={user}
            SlurmdUser={user}
            StateSaveLocation={home}
            SlurmdSpoolDir={home}
            SlurmctldPidFile={home}/controller.pid
            SlurmdPidFile={home}/node.pid
            ProctrackType=proctrack/linuxproc
            SelectType=select/cons_tres
            DefMemPerCPU=1000
            SchedulerParameters=batch_sched_delay=0
            SlurmdParameters=config_overrides
            NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=8000
            PartitionName=main Nodes=ALL Default=YES
            PartitionName=short Nodes=ALL
            """)
        environment = {"SLURM_CONF": str(home / "slurm.conf")}
        files = [
            f"--{name}={home}/{file}"
            for name, file in (("socket", "munge"), ("key-file", "key"), ("pid-file", "m.pid"))
        ]
        for name, options in (
            ("munged", ["-F", "-f", f"--seed-file={home}/seed", *files]),
            ("slurmctld", ["-D"]),
            ("slurmd", ["-D"]),
        ):
            log = stack.enter_context((home / f"{name}.log").open("w"))
            daemon = subprocess.Popen([PROGRAMS[name], *options], env=os.environ | environment, stdout=log, stderr=log)
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)
            time.sleep(0.3)
        for _ in range(60):
            if b"idle" in subprocess.run(["sinfo"], env=os.environ | environment, capture_output=True).stdout:
                break
            time.sleep(0.5)
        else:
            raise RuntimeError("".join(path.read_text() for path in home.glob("*.log")))
        yield environment

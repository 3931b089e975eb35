"""A Slurm cluster of its own, in namespaces that have only loopback and that end with it."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from support.waiting import wait_for

PARTITIONS = {"alpha": {"a1": 2, "a2": 2}, "beta": {"b1": 2, "b2": 1}}
GPUS = {node: gpus for nodes in PARTITIONS.values() for node, gpus in nodes.items()}
FEATURES = {"a1": "old", "a2": "new,big", "b1": "new", "b2": "old"}
# LINKSURVEY_TEST_PATH can put the sbin and bin of another Slurm, or of another MPI, first.
SYSTEM_PATH = f"{os.environ.get('LINKSURVEY_TEST_PATH', '')}:/usr/sbin:/usr/bin:/sbin:/bin".lstrip(":")
NAMESPACES = ["unshare", "--net", "--pid", "--mount", "--uts", "--fork", "--kill-child", "--mount-proc"]

CONFIGURATION = """
ClusterName=private
SlurmctldHost=head(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge/socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
TmpFS={folder}/tmp-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
GresTypes=gpu
MpiDefault=none
MailProg=/bin/true
Prolog={folder}/prolog
Epilog={folder}/epilog
ReturnToService=2
KillWait=3
MessageTimeout=30
"""

ACCOUNTING = """
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePass={folder}/munge/socket
AccountingStorageEnforce=limits,qos
AccountingStorageTRES=gres/gpu
"""

SLURMDBD = """
AuthInfo=socket={folder}/munge/socket
DbdHost=localhost
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
PidFile={folder}/slurmdbd.pid
LogFile={folder}/slurmdbd.log
"""

# One for each node, since a shared one would take a credential that reaches two nodes for a replay.
MUNGED = (
    "mount -t tmpfs none munge && munged --force --key-file=$PWD/munge.key --socket=$PWD/munge/socket"
    " --pid-file=$PWD/munge/pid --log-file=$PWD/munge/log --seed-file=$PWD/munge/seed"
)

# Open MPI shuns 127.0.0.1 unless it is told otherwise, and libc finds no host without a second address.
START = f"""
set -e
ip link set lo up
ip address add 127.0.0.2/8 dev lo
if [[ $(mpirun --version) == *"(Open MPI) 5"* ]]; then # Its daemons refuse the loopback
  ip link add veth0 up type veth peer name veth1
  ip link set veth1 up
  ip address add 127.1.0.1/16 dev veth0
fi
hostname head
mount --bind hosts /etc/hosts
{MUNGED}
if [[ -e slurmdbd.conf ]]; then
  export TMPDIR=$PWD # MariaDB removes the temporary tables that it finds there, even another server's
  mariadb-install-db --no-defaults --user=root --datadir=$PWD/database --skip-test-db &> database.log
  mariadbd --no-defaults --user=root --datadir=$PWD/database --socket=$PWD/database.socket \\
    --skip-grant-tables --bind-address=127.0.0.1 --innodb-flush-log-at-trx-commit=0 &> database.log &
  timeout 300 bash -c 'until mariadb --no-defaults -S database.socket -e "" &> /dev/null; do sleep 0.2; done'
  slurmdbd
  timeout 300 bash -c 'until sacctmgr show cluster &> /dev/null; do sleep 0.2; done'
fi
slurmctld
echo started
read -r until_the_tests_end
"""


def obstacle():
    """Why the cluster cannot run here, or None."""
    for program in ("slurmctld", "slurmd", "slurmdbd", "mariadbd", "munged", "nsenter", "ip", "mpirun"):
        if not shutil.which(program, path=SYSTEM_PATH):
            return f"a private Slurm needs {program}"
    if os.geteuid() != 0:
        return "a private Slurm needs root"
    trial = subprocess.run([*NAMESPACES, "true"], capture_output=True, text=True)
    return f"a private Slurm needs namespaces: {trial.stderr.strip()}" if trial.returncode else None


@contextlib.contextmanager
def private_slurm(
    partitions=PARTITIONS, configuration="", accounting=False, slurm_elsewhere=False, topology=""
):
    # Not under pytest's folder, whose long names would not fit a socket's address.
    with tempfile.TemporaryDirectory(prefix="slurm", dir="/tmp") as folder:
        Path(folder, "topology.conf").write_text(topology)
        slurm = PrivateSlurm(Path(folder), partitions, configuration, accounting)
        try:
            if slurm_elsewhere:
                slurm.copy_slurm()
            for node in slurm.gpus:
                slurm.start_node(node)
            slurm.reset()
            yield slurm
        finally:
            slurm.stop()


class PrivateSlurm:
    def __init__(self, folder, partitions, configuration, accounting):
        self.folder = folder
        self.gpus = {node: gpus for nodes in partitions.values() for node, gpus in nodes.items()}
        self.environment = {
            "PATH": SYSTEM_PATH,
            "HOME": str(folder),
            "SLURM_CONF": str(folder / "slurm.conf"),
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_btl": "self,vader,tcp",
            "OMPI_MCA_oob_tcp_if_include": "lo",
            "OMPI_MCA_btl_tcp_if_include": "lo",
            "PRTE_MCA_oob_tcp_if_include": "veth0",
            # Open MPI names its folders by host and process id, which clusters side by side have in common.
            "OMPI_MCA_orte_tmpdir_base": str(folder),
            "PRTE_MCA_prte_tmpdir_base": str(folder),
            "HWLOC_COMPONENTS": "-opencl,-gl",
        }
        if accounting:
            configuration += ACCOUNTING.format(folder=folder)
            (folder / "slurmdbd.conf").write_text(SLURMDBD.format(folder=folder))
            (folder / "slurmdbd.conf").chmod(0o600)
        self.write_files(partitions, configuration)
        self.namespaces = subprocess.Popen(
            [*NAMESPACES, "bash", "-c", START],
            cwd=folder,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        started = self.namespaces.stdout.readline()
        assert started == "started\n", "".join(log.read_text() for log in folder.glob("*.log"))
        keeper = self.namespaces.pid
        self.init = int(Path(f"/proc/{keeper}/task/{keeper}/children").read_text())

    def write_files(self, partitions, configuration):
        folder = self.folder
        lines, gres = [CONFIGURATION.format(folder=folder), configuration], []
        for port, (node, gpus) in enumerate(self.gpus.items(), 7001):
            lines.append(
                f"NodeName={node} NodeAddr=127.0.0.1 Port={port} CPUs=4 RealMemory=1000 Gres=gpu:{gpus}"
                f" Features={FEATURES.get(node, 'new')}"
            )
            gres += [f"NodeName={node} Name=gpu File={folder}/gpu{index}" for index in range(gpus)]
        lines += [f"PartitionName={name} Nodes={','.join(nodes)}" for name, nodes in partitions.items()]
        (folder / "slurm.conf").write_text("\n".join(lines) + "\n")
        (folder / "gres.conf").write_text("\n".join(gres) + "\n")
        # Later releases use cgroups unless they are told not to, and earlier ones know no such word.
        version = subprocess.check_output(["slurmd", "-V"], env=self.environment, text=True).split()[1]
        if version >= "24.05":
            (folder / "cgroup.conf").write_text("CgroupPlugin=disabled\n")
        (folder / "hosts").write_text(f"127.0.0.1 localhost head {' '.join(self.gpus)}\n")
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        (folder / "munge").mkdir()
        (folder / "state").mkdir()
        for index in range(max(self.gpus.values())):
            os.mknod(folder / f"gpu{index}", 0o020666, os.makedev(1, 3))
        self.set_script("prolog", "")
        self.set_script("epilog", "")

    def set_script(self, name, commands):
        """By renaming, since a node may be running the old one."""
        draft = self.folder / f"{name}.new"
        draft.write_text(f"#!/bin/bash\n{commands}\n")
        draft.chmod(0o755)
        draft.replace(self.folder / name)

    def stop(self):
        """The end of a PID namespace's first process is the end of all in it."""
        self.namespaces.communicate()

    def __call__(self, *command, status=0, cwd=None, env=None):
        """Runs a command inside the cluster and asserts its exit status, unless `status` is None."""
        enter = ["nsenter", f"--target={self.init}", "--net", "--pid", "--mount", "--uts"]
        done = subprocess.run(
            [*enter, "env", f"--chdir={cwd or self.folder}", *map(str, command)],
            env={**self.environment, **{name: str(value) for name, value in (env or {}).items()}},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=400,
        )
        assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def copy_slurm(self):
        """Nodes that start after this run a slurmd that is not under /usr."""
        for name in "sbin/slurmd", "bin/scontrol":
            copy = self.folder / name
            copy.parent.mkdir()
            shutil.copy(shutil.which(copy.name, path=SYSTEM_PATH), copy)
        self.environment["PATH"] = f"{self.folder}/sbin:{SYSTEM_PATH}"

    def start_node(self, node):
        """Each node has its own host name, shared memory and TmpFS."""
        (self.folder / f"tmp-{node}").mkdir()
        script = f"hostname {node} && mount -t tmpfs none /dev/shm && {MUNGED} && exec slurmd -c -N {node}"
        self("unshare", "--uts", "--mount", "sh", "-c", script)

    def on_node(self, node, *command, **options):
        """As an administrator who has logged in to it."""
        slurmd = (self.folder / f"slurmd-{node}.pid").read_text().strip()
        chdir = f"--chdir={options.get('cwd') or self.folder}"
        return self("nsenter", f"--target={slurmd}", "--uts", "--mount", "env", chdir, *command, **options)

    def make_nodes_remote(self):
        """Gives each node its own loopback address, so that mpirun does not take it for this host."""
        nodes = [f"127.0.2.{number} {node}\n" for number, node in enumerate(self.gpus, 1)]
        (self.folder / "hosts").write_text("".join(["127.0.0.1 localhost head\n", *nodes]))

    def make_read_only(self, node, folder):
        self.on_node(node, "mount", "--bind", "-o", "ro", folder, folder)

    def processes_of(self, node):
        """Their ids as seen from outside. What runs on a node shares its slurmd's UTS namespace."""
        inside = (self.folder / f"slurmd-{node}.pid").read_text().strip()
        wanted = os.readlink(f"/proc/{self.init}/root/proc/{inside}/ns/uts")
        found = []
        for link in Path("/proc").glob("[0-9]*/ns/uts"):
            with contextlib.suppress(OSError):
                if os.readlink(link) == wanted:
                    found.append(int(link.parts[2]))
        return found

    def kill_node(self, node):
        """As a power cut does: all at once, so that no process reports the end of another."""
        processes = self.processes_of(node)
        for signal_number in (signal.SIGSTOP, signal.SIGKILL):
            for process in processes:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process, signal_number)

    def set_state(self, node, state):
        self("scontrol", "update", f"NodeName={node}", f"State={state}", "Reason=set by a test")

    def reserve(self, name, nodes, *more):
        options = ["StartTime=now", "Duration=60", "Users=root", "Flags=ignore_jobs", *more]
        self("scontrol", "create", "reservation", f"ReservationName={name}", f"Nodes={nodes}", *options)

    def reason(self, node):
        return self("sinfo", "-h", "-n", node, "-o", "%E").stdout.strip()

    def states(self):
        return dict(line.split() for line in self("sinfo", "-ahN", "-o", "%N %T").stdout.splitlines())

    def jobs(self):
        """The state of each job that has not ended."""
        return dict(line.split() for line in self("squeue", "-ah", "-o", "%i %T").stdout.splitlines())

    def account(self):
        """What became of every job and node, for a test that fails."""
        jobs = self("squeue", "--all", "--states=all", "-o", "%i %j %T %r %N %E").stdout
        return jobs + self("sinfo", "-aN", "-o", "%N %T %E").stdout

    def wait_for_jobs(self):
        wait_for(lambda: not self.jobs(), "the end of all jobs", seconds=300, interval=0.25)

    def reset(self):
        """Back to idle nodes and no job."""
        self.set_script("epilog", "")
        self("scancel", "--user=root")

        def all_idle():
            for node, state in self.states().items():
                if state.startswith(("drain", "down")):
                    self("scontrol", "update", f"NodeName={node}", "State=resume", status=None)
            return set(self.states().values()) == {"idle"}

        wait_for(all_idle, "idle nodes", interval=0.25)

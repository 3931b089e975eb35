"""Slurm on the guest alone, with its device, core and memory cgroups."""

CONFIGURATION = """
ClusterName=guest
SlurmctldHost=guest(127.0.0.1)
SlurmUser=root
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurmd
SlurmctldLogFile=/exchange/slurmctld.log
SlurmdLogFile=/exchange/slurmd.log
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup,task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
GresTypes=gpu
MailProg=/bin/true
MessageTimeout=100
SlurmdTimeout=0
ReturnToService=2
NodeName=guest NodeAddr=127.0.0.1 Sockets=2 CoresPerSocket=2 RealMemory=3000 Gres=gpu:{gpus}
PartitionName=all Nodes=guest Default=yes
"""
CGROUPS = """
CgroupPlugin=cgroup/v2
IgnoreSystemd=yes
ConstrainDevices=yes
ConstrainCores=yes
ConstrainRAMSpace=yes
"""
START = """
mkdir -p /etc/slurm /etc/munge /run/munge /run/slurm /var/log/munge /var/lib/munge /sys/fs/cgroup/system.slice
cp /exchange/*.conf /etc/slurm
chmod a+r /etc/slurm/*
for folder in /sys/fs/cgroup /sys/fs/cgroup/system.slice; do
  echo +cpuset +cpu +memory +pids > $folder/cgroup.subtree_control
done
(umask 077; head -c 128 /dev/urandom > /etc/munge/munge.key)
munged --force
slurmctld
slurmd
for _ in $(seq 600); do
  [[ $(sinfo -h -o %T) != idle ]] || exit 0
  sleep 0.5
done
cat /exchange/slurm*.log
exit 1
"""


def start_slurm(guest):
    gpus = len(guest.shape.gpus)
    (guest.folder / "slurm.conf").write_text(CONFIGURATION.format(gpus=gpus))
    (guest.folder / "cgroup.conf").write_text(CGROUPS)
    (guest.folder / "gres.conf").write_text(f"Name=gpu File=/dev/nvidia[0-{gpus - 1}]\n")
    guest.root(START)

"""LBNL NHC, or a stand-in for it."""

import os
import shlex

from slurm.private_slurm import SYSTEM_PATH
from slurm.site import JOBSCRIPTS

# What LBNL NHC does around a check: it evaluates a reason between apostrophes, and resumes the node that it
# had drained once no check dies. LINKSURVEY_TEST_NHC names a checkout of the real one, to use instead.
NHC = r"""
export NHC_PID=$$
MARK_OFFLINE=1 ONLINE_NODE=mark_online
eval "$@"
mark_offline() { scontrol update "NodeName=$1" State=drain "Reason=NHC: ${*:2}"; }
mark_online() { [[ $(sinfo -h -n "$1" -o %E) != NHC:* ]] || scontrol update "NodeName=$1" State=resume; }
log() { echo "$*"; }
die() {
  ((MARK_OFFLINE == 0)) || eval mark_offline "$HOSTNAME" "'${*:2}'"
  exit "$1"
}
source "$INCDIR/linksurvey.nhc"
eval "$(sed 's/^.* || //' "$CONFFILE")"
((MARK_OFFLINE == 0)) || $ONLINE_NODE "$HOSTNAME"
"""


def nhc_command(site, check, *variables):
    """NHC cannot quote, so the check is a script in the cluster's folder, whose name is plain."""
    site.slurm.set_script("check", f"exec {shlex.join(map(str, check))}")
    return nhc_with_line(site, f"* || check_linksurvey {site.slurm.folder}/check\n", *variables)


def nhc_with_line(site, line, *variables):
    folder = site.slurm.folder
    (folder / "nhc.conf").write_text(line)
    variables = [f"CONFFILE={folder}/nhc.conf", f"PATH={SYSTEM_PATH}", *variables]
    if real := os.environ.get("LINKSURVEY_TEST_NHC"):
        parts = ["scripts/common.nhc", "helpers/node-mark-offline", "helpers/node-mark-online"]
        site(
            "install",
            "-Dt",
            folder / "nhc",
            JOBSCRIPTS / "linksurvey.nhc",
            *(f"{real}/{part}" for part in parts),
        )
        places = [f"INCDIR={folder}/nhc", f"HELPERDIR={folder}/nhc", "LOGFILE=-", "TIMEOUT=400"]
        return ["bash", f"{real}/nhc", *places, "FORCE_SETSID=0", *variables]
    return ["bash", "-c", NHC, "nhc", f"INCDIR={JOBSCRIPTS}", *variables]

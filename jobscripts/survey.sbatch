#!/bin/bash
#SBATCH --job-name=linksurvey
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --no-kill
#SBATCH --no-requeue
#SBATCH --time=60
#SBATCH --signal=B:USR1@90
#SBATCH --output=linksurvey-%j.log

# Site settings. Change a default here, or set the variable where you submit.
: "${LINKSURVEY:=}"                # The program; by default the one that came with these scripts
: "${LINKSURVEY_MODULES:=}"        # Modules to load, such as "openmpi linksurvey"
: "${LINKSURVEY_LAUNCHER:=srun}"   # srun or mpirun
: "${LINKSURVEY_PMI:=}"            # srun's --mpi; by default the one that suits the MPI library
: "${LINKSURVEY_PROFILE:=standard}"
: "${LINKSURVEY_CRITERIA:=}"       # A criteria file to judge against
: "${LINKSURVEY_TIMEOUT:=60}"      # Seconds to wait for a GPU that does not answer
: "${LINKSURVEY_PARALLEL:=64}"     # Nodes in separate steps at a time
: "${LINKSURVEY_REPEAT_PAUSE:=10}" # Seconds before a repeat, so that one disturbance cannot slow both runs
: "${LINKSURVEY_JOB_NODES:=64}"    # Nodes in each job of linksurvey-submit
: "${LINKSURVEY_RESULTS:=.}"       # Where the job creates its folder; every node must be able to write there
: "${LINKSURVEY_GPUS:=}"           # GPUs on each node, only where Slurm does not manage them
: "${LINKSURVEY_STEP_SECONDS:=}"   # The time limit of each job step; by default estimated from the tests
: "${LINKSURVEY_SCENARIO:=}"       # A scenario, to rehearse on simulated GPUs

# linksurvey-submit sources this file to read the settings above. In that case, stop here.
[[ ${BASH_SOURCE[0]} == "$0" ]] || return 0

usage() {
  cat <<'END'
Usage: sbatch -p PARTITION -N NODES --gpus-per-node=N survey.sbatch [OPTION OF linksurvey run]...

Surveys every GPU of the job's nodes in one step, repeats each failed or unfinished node in a
step of its own, and leaves survey.h5, verdict.txt and report.html in the folder job-ID.
You may give --gpus-per-task=1 instead of --gpus-per-node. The settings are at the top of this file.
Exit status: 0 all nodes passed, 1 a node failed, 3 a node is incomplete, 2 wrong usage.
END
}

[[ ${1:-} == -h || ${1:-} == --help ]] && usage && exit 0
if [[ -z ${SLURM_JOB_ID:-} ]]; then
  echo "survey.sbatch: submit this with sbatch or linksurvey-submit (see --help)" >&2
  exit 2
fi
# shellcheck disable=SC2086  # A list of words
[[ -z $LINKSURVEY_MODULES ]] || module load $LINKSURVEY_MODULES || exit 2

# This file does not use common.sh, so that a site can copy it anywhere. sbatch runs a copy too, so ask squeue where the
# original is. Look for the program next to that (installed, or built in a checkout), and then on PATH.
if [[ -z $LINKSURVEY ]]; then
  scripts=${LINKSURVEY_JOBSCRIPTS:-$(dirname -- "$(readlink -f -- "$(squeue -h -j "$SLURM_JOB_ID" -o %o)")")}
  LINKSURVEY=$(type -P "$scripts/../../../bin/linksurvey" "$scripts/../build/linksurvey" linksurvey | head -n 1)
fi
# Check that the program starts. The dynamic loader may exit 1, which would look like a failed node.
if ! "${LINKSURVEY:=linksurvey}" --version; then
  echo "survey.sbatch: cannot start the program $LINKSURVEY: set LINKSURVEY to its path" >&2
  exit 2
fi
LINKSURVEY=$(realpath -- "$(type -P -- "$LINKSURVEY")")
export "${!LINKSURVEY@}"
exec "$LINKSURVEY" submit --in-job -- "$@"

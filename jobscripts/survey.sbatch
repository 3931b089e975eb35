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
: "${LINKSURVEY_TIMEOUT:=60}"      # Seconds that a GPU may take to answer
: "${LINKSURVEY_PARALLEL:=64}"     # Nodes that are repeated at a time
: "${LINKSURVEY_REPEAT_PAUSE:=10}" # Seconds before a repeat, so that one dip cannot cover both runs
: "${LINKSURVEY_JOB_NODES:=64}"    # Nodes in each job of linksurvey-submit
: "${LINKSURVEY_RESULTS:=.}"       # Gets the job's folder; every node must be able to write there
: "${LINKSURVEY_GPUS:=}"           # GPUs on each node, only where Slurm does not manage them
: "${LINKSURVEY_STEP_SECONDS:=}"   # The limit of each job step; by default sized from the plan
: "${LINKSURVEY_SCENARIO:=}"       # A scenario, to rehearse on simulated GPUs

# linksurvey-submit reads the settings above, and no further.
[[ ${BASH_SOURCE[0]} == "$0" ]] || return 0

usage() {
  cat <<'END'
Usage: sbatch -p PARTITION -N NODES --gpus-per-node=N survey.sbatch [OPTION OF linksurvey run]...

Surveys every GPU of the job's nodes in one step, repeats each failed or unfinished node in a
step of its own, and leaves survey.h5, verdict.txt and report.html in the folder job-ID.
--gpus-per-task=1 does as well as --gpus-per-node. The settings are at the top of this file.
Exit status: 0 all passed, 1 a node failed, 3 one is incomplete, 2 wrong usage.
END
}

# sbatch runs a copy of this file, so its neighbours are looked for beside the original and the program.
find_jobscripts() {
  local original program folder
  original=$(readlink -f -- "$(squeue -h -j "$SLURM_JOB_ID" -o %o)")
  program=$(readlink -f -- "$(command -v -- "${LINKSURVEY:-linksurvey}")")
  for folder in "${LINKSURVEY_JOBSCRIPTS:-}" "${original%/*}" \
    "${program%/*}/../share/linksurvey/jobscripts" "${program%/*}/../jobscripts"; do
    [[ -f $folder/steps.sh ]] && echo "$folder" && return
  done
  echo "survey.sbatch: cannot find the other job scripts: set LINKSURVEY_JOBSCRIPTS to their folder" >&2
  return 2
}

[[ ${1:-} == -h || ${1:-} == --help ]] && usage && exit 0
if [[ -z ${SLURM_JOB_ID:-} ]]; then
  echo "survey.sbatch: submit this with sbatch or linksurvey-submit (see --help)" >&2
  exit 2
fi
# shellcheck disable=SC2086  # A list of words
[[ -z $LINKSURVEY_MODULES ]] || module load $LINKSURVEY_MODULES || exit 2
jobscripts=$(find_jobscripts) || exit 2

set -u
command_name=survey.sbatch
# shellcheck source=jobscripts/common.sh
source "$jobscripts/common.sh"
# shellcheck source=jobscripts/steps.sh
source "$jobscripts/steps.sh"

run_options=("$@")
find_program
check_settings
make_scratch
choose_launch
read_allocation
plan_survey "$most_gpus"
step_seconds=$(ask_site step-seconds --gpus "$most_gpus" "${timing[@]}") || exit 2
results=$(absolute "$LINKSURVEY_RESULTS")
folder=$results/job-$SLURM_JOB_ID
mkdir -p -- "$folder/steps" || die "cannot make the folder $folder"
# On Slurm's warning of the time limit, or on scancel, the steps save what they have and no more are started.
stop_file=$folder/steps/stop
trap ': > "$stop_file"' USR1 TERM

# Recorded first, so that every node is accounted for even if this script's own dies.
record_nodes "$folder/steps/expected.h5" "$SLURM_JOB_PARTITION" --expect "$SLURM_JOB_NODELIST"
say "surveying $SLURM_JOB_NODELIST by $launcher, into $folder"
[[ -z ${LINKSURVEY_SUSPECTS:-} || -z ${LINKSURVEY_JOB:-} ]] || pause_before_repeat
if every_node_is_ready; then
  survey_all_nodes
else
  say "a node does not answer, or lacks the program or the results folder: each gets a step of its own"
  survey_each_node "${nodes[@]}"
fi
merge_steps
repeat_suspects
repeat_suspects --again

write_verdict "$folder" "${judged[@]}"
status=$?
if [[ -d $results/expected ]]; then
  echo "This is provisional. The verdict against all peers is $results/verdict.txt" | tee -a -- "$folder/verdict.txt"
else
  write_report "$folder"
fi
say "the survey is $folder/survey.h5"
exit "$status"

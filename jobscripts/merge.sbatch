#!/bin/bash
#SBATCH --job-name=linksurvey-merge
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --time=30
#SBATCH --requeue

usage() {
  cat <<'END'
Usage: merge.sbatch FOLDER

Merges whatever the survey jobs left in FOLDER, and writes survey.h5, comparison.txt, verdict.txt
and report.html there. It needs no GPU, and can be run by hand at any time. LINKSURVEY_CRITERIA
names a criteria file. linksurvey-submit queues it to follow its jobs however they end, and then
it first submits again what was lost.
Exit status: 0 all passed, 1 a node failed, 3 one is incomplete, 2 wrong usage.
END
}

# Where this many nodes cannot write to the folder, it is taken to be on none.
readonly most_nodes_tried=100

# This node may lack the other scripts too, so nothing of theirs is used.
move_to_another_node() {
  export LINKSURVEY_MERGE_EXCLUDE=${LINKSURVEY_MERGE_EXCLUDE:+$LINKSURVEY_MERGE_EXCLUDE,}$SLURMD_NODENAME
  local commas=${LINKSURVEY_MERGE_EXCLUDE//[^,]/}
  unset "${!SLURM_ARRAY_@}"
  # shellcheck disable=SC2086  # A list of words
  ((${#commas} >= most_nodes_tried)) || sbatch $LINKSURVEY_MERGE_OPTIONS --export=ALL --output=/dev/null \
    "--comment=$1" "--exclude=$LINKSURVEY_MERGE_EXCLUDE" "$0" "$1"
  exit 2
}

[[ ${1:-} == -h || ${1:-} == --help ]] && usage && exit 0
set -u
command_name=merge.sbatch
# sbatch runs a copy of this file, so linksurvey-submit says where the original is.
jobscripts=${LINKSURVEY_JOBSCRIPTS:-$(dirname -- "$(realpath -- "$0")")}
# The job opens its log itself, because Slurm would end it for a log that its node cannot write.
if [[ -n ${LINKSURVEY_MERGE_OPTIONS:-} ]]; then
  [[ -z ${SLURM_ARRAY_JOB_ID:-} ]] || scancel --state=PENDING "$SLURM_ARRAY_JOB_ID"
  log=$1/merge-${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}.log
  { [[ -r $jobscripts/common.sh ]] && "$LINKSURVEY" --version >> "$log"; } || move_to_another_node "$1"
  exec &>> "$log"
fi
# shellcheck source=jobscripts/common.sh
source "$jobscripts/common.sh" || exit 2

[[ $# == 1 && -d $1 ]] || die "name the folder of a submission (see --help)"
folder=$(absolute "$1") concluded=""
find_program
if [[ -n ${LINKSURVEY_FOLLOW_UP:-} && -f $folder/jobs ]]; then
  "$jobscripts/linksurvey-submit" --follow-up "$folder"
  case $? in
    0) exit 0 ;; # More jobs follow, and with them another merge
    1) concluded=yes ;;
  esac
fi
"$LINKSURVEY" merge "$folder" -o "$folder/survey.h5" --force || exit 2
write_verdict "$folder" "$folder/survey.h5"
status=$?
[[ -z $concluded ]] || : > "$folder/concluded"
"$LINKSURVEY" compare "$folder/survey.h5" --by partition | tee -- "$folder/comparison.txt"
write_report "$folder"
say "the survey is $folder/survey.h5"
exit "$status"

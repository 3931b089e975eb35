#!/bin/bash
#SBATCH --job-name=linksurvey-merge
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --time=30

usage() {
  cat <<'END'
Usage: merge.sbatch FOLDER

Merges whatever the survey jobs left in FOLDER, and writes survey.h5, comparison.txt, verdict.txt
and report.html there. linksurvey-submit queues it to follow those jobs however they end. It needs
no GPU, and can be run by hand at any time. LINKSURVEY_CRITERIA names a criteria file.
Exit status: 0 all passed, 1 a node failed, 3 one is incomplete, 2 wrong usage.
END
}

[[ ${1:-} == -h || ${1:-} == --help ]] && usage && exit 0
set -u
command_name=merge.sbatch
# sbatch runs a copy of this file, so linksurvey-submit says where the original is.
jobscripts=${LINKSURVEY_JOBSCRIPTS:-$(dirname -- "$(realpath -- "$0")")}
# shellcheck source=jobscripts/common.sh
source "$jobscripts/common.sh" || exit 2

[[ $# == 1 && -d $1 ]] || die "name the folder of a submission (see --help)"
folder=$(absolute "$1")
find_program
"$LINKSURVEY" merge "$folder" -o "$folder/survey.h5" --force || exit 2
"$LINKSURVEY" compare "$folder/survey.h5" --by partition | tee -- "$folder/comparison.txt"
conclude "$folder"

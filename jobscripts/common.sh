# shellcheck shell=bash
# What the job scripts share. The caller sets `command_name` and `jobscripts`, the folder of this file.
# shellcheck disable=SC2154,SC2034  # Variables are shared with the caller

say() { printf '%s: %s\n' "$command_name" "$*" >&2; }

die() {
  say "$@"
  exit 2
}

absolute() { realpath -m -s -- "$1"; }

need_whole_number() {
  [[ $2 =~ ^[1-9][0-9]{0,8}$ ]] || die "$1 must be a whole number from 1, not '$2'"
}

is_running() { kill -0 "$1" 2> /dev/null; }

# Ends the child process $1, and does not wait long for it: it may be stuck in the driver.
end_process() {
  local deadline=$((SECONDS + 5))
  disown "$1"
  kill -TERM "$1" 2> /dev/null
  while is_running "$1" && ((SECONDS < deadline)); do sleep 0.1; done
  ! is_running "$1" || kill -KILL "$1"
}

# Sets LINKSURVEY to the program's full path: the installed one, the checkout's, or else the one on PATH.
find_program() {
  local candidates=("$jobscripts/../../../bin/linksurvey" "$jobscripts/../build/linksurvey" linksurvey)
  local candidate found
  [[ -z ${LINKSURVEY:-} ]] || candidates=("$LINKSURVEY")
  for candidate in "${candidates[@]}"; do
    found=$(type -P -- "$candidate") || continue
    LINKSURVEY=$(realpath -- "$found")
    export LINKSURVEY
    return
  done
  die "cannot find the program ${LINKSURVEY:-linksurvey}: set LINKSURVEY to its path"
}

# Runs the program for what it prints, and exits 2 where it does. 1 and 3 are verdicts.
ask_program() {
  "$LINKSURVEY" "$@"
  case $? in 0 | 1 | 3) ;; *) exit 2 ;; esac
}

# Checks the settings of survey.sbatch, and puts those that `linksurvey run` takes before `run_options`.
check_settings() {
  [[ $LINKSURVEY_LAUNCHER =~ ^(srun|mpirun)$ ]] ||
    die "the launcher must be srun or mpirun, not '$LINKSURVEY_LAUNCHER'"
  need_whole_number "the timeout" "$LINKSURVEY_TIMEOUT"
  need_whole_number "the number of parallel repeats" "$LINKSURVEY_PARALLEL"
  need_whole_number LINKSURVEY_GPUS "${LINKSURVEY_GPUS:-1}"
  need_whole_number LINKSURVEY_STEP_SECONDS "${LINKSURVEY_STEP_SECONDS:-1}"
  local file
  for file in LINKSURVEY_CRITERIA LINKSURVEY_SCENARIO; do
    [[ -n ${!file} ]] || continue
    [[ -f ${!file} && -r ${!file} ]] || die "cannot read ${!file}"
    printf -v "$file" %s "$(absolute "${!file}")"
  done
  run_options=(--profile "$LINKSURVEY_PROFILE" --timeout "$LINKSURVEY_TIMEOUT"
    ${LINKSURVEY_CRITERIA:+--criteria "$LINKSURVEY_CRITERIA"} "${run_options[@]}")
}

# The GPUs in a Slurm GRES list such as "gpu:a100:4(IDX:0-3),gpu:t4:1,nic:2".
count_gpus() {
  local list=$1 entry entries count=0
  while [[ $list =~ ^(.*)\([^\)]*\)(.*)$ ]]; do list=${BASH_REMATCH[1]}${BASH_REMATCH[2]}; done
  IFS=, read -ra entries <<< "$list"
  for entry in "${entries[@]}"; do
    [[ $entry =~ ^(gres[:/])?gpu(:.*)?:([0-9]+)$ ]] && ((count += BASH_REMATCH[3]))
  done
  echo "${LINKSURVEY_GPUS:-$count}"
}

# For a node of $1 GPUs, sets `healthy_seconds`, ample for a step in which nothing goes wrong, and
# `step_seconds`, which also covers the deadline of MPI's start and one for each GPU.
# The plan is that of a simulated node, so no GPU is touched. Bad options are refused here.
size_steps() {
  local gpus=$1 scenario plan
  scenario=$(mktemp) || die "cannot make a temporary file"
  printf '[[nodes]]\nnames = "plan"\ngpus = %d\nsockets = 2\n' "$gpus" > "$scenario"
  plan=$(env -u CUDA_VISIBLE_DEVICES "$LINKSURVEY" run --dry-run --simulate "$scenario" "${run_options[@]}")
  rm -f -- "$scenario"
  [[ $plan =~ Estimated\ duration:\ ([0-9]+) ]] || exit 2
  healthy_seconds=$((2 * (BASH_REMATCH[1] + 1) + 60))
  step_seconds=${LINKSURVEY_STEP_SECONDS:-$((healthy_seconds + (gpus + 2) * LINKSURVEY_TIMEOUT))}
}

# Writes to $1 a survey with no results: the nodes of partition $2 that merge's options $3... name.
record_nodes() {
  local said
  said=$("$LINKSURVEY" merge -o "$1" --force ${2:+--partition "$2"} "${@:3}" 2>&1) || die "${said#linksurvey: }"
}

# The failed and the incomplete nodes of the survey $1, as a host list.
nodes_to_repeat() {
  ask_program check "$1" ${LINKSURVEY_CRITERIA:+--criteria "$LINKSURVEY_CRITERIA"} --names fail,incomplete
}

# Prints the verdict on $1/survey.h5, keeps it and the report beside that, and returns check's status.
conclude() {
  local folder=$1 status reporter
  local survey=("$folder/survey.h5" ${LINKSURVEY_CRITERIA:+--criteria "$LINKSURVEY_CRITERIA"})
  "$LINKSURVEY" check "${survey[@]}" | tee -- "$folder/verdict.txt"
  status=${PIPESTATUS[0]}
  rm -f -- "$folder/report.html"
  if ! reporter=$(PATH=$PATH:${LINKSURVEY%/*} type -P linksurvey-report); then
    say "no HTML report: linksurvey-report is not on PATH"
  elif "$reporter" "${survey[@]}" -o "$folder/report.html"; then
    say "the report is $folder/report.html"
  else
    say "no HTML report: linksurvey-report failed"
  fi
  say "the survey is $folder/survey.h5"
  return "$status"
}

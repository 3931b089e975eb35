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

# Ends the child process $1, and waits only $2 seconds for it: it may be stuck in the driver.
end_process() {
  local deadline=$((SECONDS + $2))
  disown "$1"
  kill -TERM "$1" 2> /dev/null
  while is_running "$1" && ((SECONDS < deadline)); do sleep 0.1; done
  ! is_running "$1" || kill -KILL "$1" 2> /dev/null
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

# Dips on real hosts last up to 10 s, so by default a repeat starts that long after the run before it.
check_repeat_pause() {
  [[ ${LINKSURVEY_REPEAT_PAUSE:=10} == 0 ]] || need_whole_number LINKSURVEY_REPEAT_PAUSE "$LINKSURVEY_REPEAT_PAUSE"
}

# Checks the settings of survey.sbatch, and puts those that `linksurvey run` takes before `run_options`.
check_settings() {
  [[ $LINKSURVEY_LAUNCHER =~ ^(srun|mpirun)$ ]] ||
    die "the launcher must be srun or mpirun, not '$LINKSURVEY_LAUNCHER'"
  need_whole_number "the timeout" "$LINKSURVEY_TIMEOUT"
  need_whole_number "the number of parallel repeats" "$LINKSURVEY_PARALLEL"
  need_whole_number "the number of nodes in a job" "$LINKSURVEY_JOB_NODES"
  check_repeat_pause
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

# Makes `scratch`, where what Slurm and `check` print is kept for `ask_site`.
make_scratch() {
  scratch=$(mktemp -d) || die "cannot make a temporary folder"
  trap 'rm -rf -- "$scratch"' EXIT
}

# Has the program decide the task $1 from the files in `scratch`.
ask_site() { "$LINKSURVEY" site "$1" "$scratch" "${@:2}"; }

# Sets `launcher`, `plugin` and `hydra` to suit the program's MPI library and what srun has.
choose_launch() {
  local choice
  srun --mpi=list &> "$scratch/plugins"
  choice=$(ask_site launch --launcher "$LINKSURVEY_LAUNCHER" --plugin "$LINKSURVEY_PMI") || exit 2
  IFS='|' read -r launcher plugin hydra <<< "$choice"
}

# Plans the survey of a node of $1 GPUs, and sets `timing`, the options by which `ask_site` sizes time limits.
# The node is a simulated one, so no GPU is touched. Bad options are refused here.
plan_survey() {
  printf '[[nodes]]\nnames = "plan"\ngpus = %d\nsockets = 2\n' "$1" > "$scratch/plan.toml"
  env -u CUDA_VISIBLE_DEVICES "$LINKSURVEY" run --dry-run --json --simulate "$scratch/plan.toml" \
    "${run_options[@]}" > "$scratch/plan.json" || exit 2
  timing=(--timeout "$LINKSURVEY_TIMEOUT" --parallel "$LINKSURVEY_PARALLEL"
    --step-seconds "${LINKSURVEY_STEP_SECONDS:-0}")
}

# Writes to $1 a survey with no results: the nodes of partition $2 that merge's options $3... name.
record_nodes() {
  local said
  said=$("$LINKSURVEY" merge -o "$1" --force ${2:+--partition "$2"} "${@:3}" 2>&1) || die "${said#linksurvey: }"
}

check() { "$LINKSURVEY" check ${LINKSURVEY_CRITERIA:+--criteria "$LINKSURVEY_CRITERIA"} "$@"; }

# Keeps in `scratch` what `check --json` says with these arguments. Fails only where check could not judge.
save_verdict() {
  check --json "$@" > "$scratch/verdict.json"
  case $? in 0 | 1 | 3) ;; *) return 2 ;; esac
}

# Sets `surveys` to those of all jobs in the results folder $1. Judging them is far quicker than merging.
find_job_surveys() {
  mapfile -d '' surveys < <(find -H "$1" -mindepth 2 -maxdepth 2 -name survey.h5 -print0)
}

# Prints the rates of $1/survey.h5 and the verdict of `check` with the arguments $2..., keeps both as
# $1/verdict.txt, and returns check's status.
write_verdict() {
  { "$LINKSURVEY" show "$1/survey.h5" && echo; check "${@:2}"; } | tee -- "$1/verdict.new"
  local status=${PIPESTATUS[0]}
  mv -f -- "$1/verdict.new" "$1/verdict.txt"
  return "$status"
}

write_report() {
  local folder=$1 reporter
  rm -f -- "$folder/report.html"
  if ! reporter=$(PATH=$PATH:${LINKSURVEY%/*} type -P linksurvey-report); then
    say "no HTML report: linksurvey-report is not on PATH"
  elif "$reporter" "$folder/survey.h5" ${LINKSURVEY_CRITERIA:+--criteria "$LINKSURVEY_CRITERIA"} \
    -o "$folder/report.html"; then
    say "the report is $folder/report.html"
  else
    say "no HTML report: linksurvey-report failed"
  fi
}

# shellcheck shell=bash
# The work of linksurvey-health. `examine_node` prints "remembered TEXT" for an earlier failure, and then
# "pass", "fail", "skipped" or "incomplete" with a text, or dies.
# shellcheck disable=SC2154  # Variables are shared with the caller

# For scontrol and nvidia-smi, which hang where slurmstepd or the driver does.
readonly query_seconds=3
# A repeat with less time than this might be cut off, and would then prove nothing.
readonly least_run_seconds=8
# With a longer one the run would be ended before it had seen a hang.
readonly longest_timeout=30

# Returns 1 where the child process $1 is still running when SECONDS is $2, and gives it $3 seconds to end.
await() {
  while is_running "$1" && ((SECONDS < $2)); do sleep 0.05; done
  is_running "$1" || return 0
  end_process "$1" "$3"
  return 1
}

# Slurm gives its scripts no PATH. Its commands are in bin, beside the sbin of the daemon that started this.
add_slurm_to_path() {
  local process=$PPID program
  while ((process > 1)); do
    program=$(readlink "/proc/$process/exe")
    if [[ $program == */slurmd* || $program == */slurmstepd* ]]; then
      PATH=${program%/*}/../bin:$PATH
      return
    fi
    process=$(sed -n 's/^PPid:\s*//p' "/proc/$process/status" 2> /dev/null)
  done
}

query() {
  "${@:2}" > "$scratch/$1" 2> /dev/null &
  await $! $((SECONDS + query_seconds)) 0
}

# Asks only this node, since a whole job's nodes run their epilogs at once. From Slurm 24.11 listpids prints
# nothing where one step has left a dead socket, so the titles of the steps' daemons are read too.
has_other_job() {
  query pids scontrol listpids
  query steps pgrep --list-full --ns $$ --nslist uts --full '^slurmstepd: \[[0-9]+\.'
  awk -v own="${SLURM_JOB_ID:-}" '
    $2 == "slurmstepd:" { split($3, id, /[[.]/); $2 = id[2] }
    $1 ~ /^[0-9]+$/ && $2 != own { found = 1 }
    END { exit !found }' "$scratch/pids" "$scratch/steps"
}

# A rank that is stuck in the driver outlives SIGKILL, and is nobody's work.
is_stuck_rank() { grep -qs '^[0-9]* (linksurvey) [DZ] ' "/proc/$1/stat"; }

is_busy() {
  local process
  has_other_job && return
  query processes nvidia-smi --query-compute-apps=pid --format=csv,noheader
  while read -r process; do
    [[ ! $process =~ ^[0-9]+$ ]] || is_stuck_rank "$process" || return 0
  done < "$scratch/processes"
  return 1
}

# Replaces the file $1 by standard input in one step, since another program may be reading it.
replace_file() {
  { cat > "$1.$$" && [[ -s $1.$$ ]] && mv -f -- "$1.$$" "$1"; } 2> /dev/null && return
  rm -f -- "$1.$$"
  say "cannot write $1"
}

# The outcome is printed first, in case a folder hangs.
conclude() {
  local outcome=$1 text=$2
  echo "$outcome $text"
  if [[ -n $state && $outcome == pass ]]; then
    rm -f -- "$failure_file"
  elif [[ -n $state && $outcome == fail ]]; then
    mkdir -p -- "$state"
    replace_file "$failure_file" <<< "$text"
  fi
  [[ -z $metrics || $outcome != "$health" ]] || check "$scratch/merged.h5" --format prometheus | replace_file "$metrics"
  exit
}

# Adds the run $1 to those of this check, and sets `health` and `line` from them all.
survey_and_judge() {
  local deadline=$((SECONDS + 20 + 3 * timeout))
  LINKSURVEY_JOB=$job "$LINKSURVEY" run --profile quick --timeout "$timeout" -o "$scratch/runs/$1.h5" \
    ${criteria:+--criteria "$criteria"} ${scenario:+--simulate "$scenario"} &> "$scratch/log" &
  # Past this, the run is stuck or several GPUs are: what it has saved by then decides.
  await $! $((deadline < runs_end_seconds ? deadline : runs_end_seconds)) 2
  # A run whose rank was killed leaves only its part.
  "$LINKSURVEY" merge "$scratch/runs" -o "$scratch/merged.h5" --force &> /dev/null ||
    die "the run left no result$(grep -m 1 '[[:alpha:]]' "$scratch/log" | sed -E 's/^(linksurvey: )?/: /')"
  save_verdict "$scratch/merged.h5" 2> "$scratch/log" || die "cannot judge the run: $(< "$scratch/log")"
  line=$(check "$scratch/merged.h5" --brief)
  line=${line#* }
  health=$(ask_site health) || die "cannot judge the run"
}

examine_node() {
  local failure_file=$state/${SLURMD_NODENAME:-${HOSTNAME%%.*}}.failure job=health-$$-$RANDOM health="" line start
  [[ -z $state || ! -f $failure_file ]] || echo "remembered $(< "$failure_file")"
  [[ -z $mistake ]] || die "$mistake"
  need_whole_number --timeout "$timeout"
  ((timeout <= longest_timeout)) || timeout=$longest_timeout
  check_repeat_pause
  # shellcheck disable=SC2034  # `check` reads it
  LINKSURVEY_CRITERIA=$criteria
  find_program
  make_scratch
  mkdir "$scratch/runs"

  is_busy && conclude skipped "not tested, because the node is busy"
  survey_and_judge first
  start=$((SECONDS + LINKSURVEY_REPEAT_PAUSE))
  if [[ $health == repeat ]] && ((start + least_run_seconds <= runs_end_seconds)); then
    sleep "$LINKSURVEY_REPEAT_PAUSE"
    is_busy && conclude skipped "not judged, because the node became busy"
    survey_and_judge repeat
  fi
  case $health in
    pass) conclude pass "$line" ;;
    disturbed) conclude skipped "not judged, because a GPU or the host is in use" ;;
    repeat) conclude incomplete "not judged, because a low rate could not be repeated in time: ${line#*: }" ;;
    incomplete) conclude incomplete "$line" ;;
  esac
  is_busy && conclude skipped "not judged, because the node became busy"
  conclude fail "$line"
}

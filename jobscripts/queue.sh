# shellcheck shell=bash
# What linksurvey-submit asks of Slurm, and how it watches its jobs. The program reads the answers.
# shellcheck disable=SC2154,SC2034  # Variables are shared with the caller

# The scheduler looks at new batch jobs within batch_sched_delay, which is 3 s by default.
readonly scheduling_seconds=6
readonly longest_poll_seconds=15
# slurmdbd may be down, and its clients then try for long.
readonly accounting_seconds=15

show() { SLURM_TIME_FORMAT=%s scontrol --all show "$1" > "$scratch/$1" || die "'scontrol show $1' failed"; }

read_queue() {
  squeue --all --noheader --states=all "--user=$UID" --format='%F|%T|%r|%k' > "$scratch/queue"
}

list_accounting() {
  timeout "$accounting_seconds" sacctmgr --noheader --parsable2 show "${@:2}" > "$scratch/$1" 2> /dev/null
}

# The columns are those that src/site/cluster.cpp expects.
read_cluster() {
  local entity user cluster
  for entity in nodes partitions reservations config; do show "$entity"; done
  read_queue || die "squeue failed"
  id -Gn > "$scratch/groups" 2> /dev/null
  user=$(id -un)
  cluster=$(sed -n 's/^ClusterName *= //p' "$scratch/config")
  list_accounting qos qos \
    format=Name,MaxWall,MaxTRESPerNode,MaxTRES,MaxTRESPU,MaxTRESPA,GrpTRES,MaxSubmitPU,MaxSubmitPA,GrpSubmit || return 0
  list_accounting associations associations "user=$user" "cluster=$cluster" \
    format=Account,Partition,DefaultQOS,QOS,MaxWall,MaxTRESPerNode,MaxTRES,GrpTRES,MaxSubmit,GrpSubmit
  list_accounting default-account user "$user" format=DefaultAccount
}

# Sets `stage` and `summary`, and leaves a line for each pending job in $scratch/progress.
read_progress() {
  read_queue || return
  rm -f -- "$scratch"/{nodes,partitions}
  # The list of nodes is long, so it is asked for only where a job waits for one.
  if grep -qE '\|PENDING\|(ReqNodeNotAvail|Nodes required)' "$scratch/queue"; then
    scontrol --all show nodes > "$scratch/nodes"
  fi
  ask_site progress --folder "$folder" > "$scratch/progress" || exit 2
  IFS='|' read -r stage _ _ _ summary < <(tail -n 1 "$scratch/progress")
}

declare -A explained=()

# Says once why each job is pending, and cancels those that would wait for ever.
attend_to_pending_jobs() {
  local kind id partition nodes reason
  local -A waiting=()
  while IFS='|' read -r kind id partition nodes reason; do
    [[ -n $id && ${explained[$id]:-} != "$reason" ]] || continue
    explained[$id]=$reason
    case $kind in
      waiting) waiting[$reason]+=" $id" ;;
      blocked)
        say "job $id is cancelled, and its other nodes will be submitted again: $reason"
        scancel "$id"
        ;;
      over-limit)
        say "job $id could never start, and is cancelled: $reason"
        scancel "$id"
        status=2 cancelled=$((cancelled + 1))
        [[ -z $nodes ]] || leave_untested "$partition" "$nodes" "its job could never start: $reason"
        ;;
    esac
  done < "$scratch/progress"
  for reason in "${!waiting[@]}"; do say "pending:${waiting[$reason]} ($reason)"; done
}

# Slurm accepts many jobs that it will never start, and says so only once its scheduler has seen them.
await_scheduler() {
  local deadline=$((SECONDS + scheduling_seconds)) stage=""
  while read_progress && [[ $stage == unscheduled ]] && ((SECONDS < deadline)); do sleep 0.5; done
  [[ $stage != unscheduled ]] || say "the scheduler has not yet looked at every job: --wait says whether they can start"
  attend_to_pending_jobs
}

# Returns when no job of the folder is left. A controller that does not answer is asked again.
await_jobs() {
  local shown="" start=$SECONDS pause
  stage=""
  until [[ $stage == finished ]]; do
    if read_progress; then
      attend_to_pending_jobs
      record_untested
      [[ $summary == "$shown" ]] || say "$summary"
      shown=$summary
    fi
    pause=$((1 + (SECONDS - start) / 30))
    [[ $stage == finished ]] || sleep $((pause < longest_poll_seconds ? pause : longest_poll_seconds))
  done
}

# Ends with the verdict and its status. Where the merge job was lost or could not submit, its work is done here.
wait_for_verdict() {
  trap 'say "the jobs go on; to wait again: linksurvey-submit --wait -o $(printf %q "$folder")"; exit 130' INT TERM
  local before=""
  await_jobs
  until [[ -e $folder/concluded || $before == "$(cksum < "$folder/jobs")" ]]; do
    before=$(cksum < "$folder/jobs")
    say "no merge job has concluded, so this merges here"
    LINKSURVEY_CRITERIA=$LINKSURVEY_CRITERIA LINKSURVEY_FOLLOW_UP=yes "$jobscripts/merge.sbatch" "$folder" > /dev/null
    (($? != 2)) || die "cannot merge $folder"
    await_jobs
  done
  "$LINKSURVEY" show "$folder/survey.h5" && echo
  check "$folder/survey.h5"
  exit
}

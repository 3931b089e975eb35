# shellcheck shell=bash
# Submits the jobs that the program has planned. FOLDER/jobs gets a line for each, and for nodes that get none.
# shellcheck disable=SC2154,SC2034  # Variables are shared with the caller

survey_ids=() listed=() records=0 cancelled=0 status=0 merge_options=""
# By "|PARTITION", since that may be empty: merge's options for the nodes that are not yet recorded, one a line.
declare -A unrecorded=()

# Submits a job with sbatch's arguments $2... and the variables in `job_settings`, and sets `job_id`. A dry run
# prints a command that keeps the id in the variable $1, and later commands refer to that where they have @$1@.
submit() {
  local name settings=("LINKSURVEY=$LINKSURVEY" "LINKSURVEY_JOBSCRIPTS=$jobscripts" "LINKSURVEY_RESULTS=$folder")
  for name in LINKSURVEY_{PROFILE,CRITERIA,LAUNCHER,TIMEOUT,PARALLEL,SCENARIO}; do settings+=("$name=${!name}"); done
  local command=(env "${settings[@]}" "${job_settings[@]}" sbatch --parsable --export=ALL "${every_job[@]}" "${@:2}")
  if [[ -n $dry_run ]]; then
    echo "$1=\$($(printf '%q ' "${command[@]}" | sed -E "s/ \$//; s/@(job[0-9]+)@/\$\1/g"))"
    job_id=@$1@
    return
  fi
  job_id=$("${command[@]}" 2> "$scratch/said" < /dev/null)
  local refused=$?
  cat -- "$scratch/said" >&2
  job_id=${job_id%%;*}
  return "$refused"
}

# Lines are held back until a job is accepted, so that a submission that comes to nothing leaves nothing.
list_job() {
  listed+=("$1")
  [[ -z $dry_run && (${#survey_ids[@]} != 0 || -n $follow_up || -n $waiting_only) ]] || return 0
  printf '%s\n' "${listed[@]}" >> "$folder/jobs"
  listed=()
}

leave_untested() {
  local partition=$1 nodes=$2 reason=$3
  say "$nodes will not be tested: $reason"
  unrecorded["|$partition"]+=--not-tested=$nodes=$reason$'\n'
  list_job "|untested||$partition|$nodes"
}

# Writes the surveys of expected nodes into the folder $1.
record_expected() {
  local key arguments
  for key in "${!unrecorded[@]}"; do
    mapfile -t arguments <<< "${unrecorded[$key]%$'\n'}"
    record_nodes "$1/$stamp-$$-$((++records)).h5" "${key#|}" "${arguments[@]}"
  done
  unrecorded=()
}

record_untested() { record_expected "$folder/expected"; }

# What a later --again or --wait, and the merge job, go by.
keep_submission() {
  save_options
  rm -f -- "$folder/concluded"
  find "$scratch/expected" -type f -exec cp -t "$folder/expected" {} +
}

submit_survey() {
  local purpose=$1 first_job=$2 partition=$3 nodes=$4 options=$5 reason=$6
  local job_settings=(${first_job:+"LINKSURVEY_JOB=$first_job"})
  [[ $purpose != repeat && -z $again ]] || job_settings+=(LINKSURVEY_SUSPECTS=yes)
  # Slurm reads % in the name of a log as a pattern.
  # shellcheck disable=SC2086  # A list of words
  if submit "job$((${#survey_ids[@]} + 1))" $options "--output=${folder//%/%%}/job-%j.log" "${survey_jobs[@]}" \
    "$jobscripts/survey.sbatch" "${own_run_options[@]}"; then
    [[ -n $dry_run$follow_up || ${#survey_ids[@]} != 0 ]] || keep_submission
    survey_ids+=("$job_id")
    list_job "$job_id|$purpose|$first_job|$partition|$nodes"
    [[ -n $dry_run ]] || echo "job $job_id surveys $nodes in $partition${reason:+: $reason}"
  else
    status=2
    reason=$(sed -n '1s/^sbatch: \(error: \)\?//p' "$scratch/said")
    leave_untested "$partition" "$nodes" "sbatch refused the job: $reason"
  fi
}

# Submits the jobs of $scratch/jobs, which holds the program's plan.
submit_surveys() {
  local kind purpose first_job partition nodes options reason
  # A run answers only an expectation that is older than itself, so these come first.
  while IFS='|' read -r kind purpose _ partition nodes _; do
    [[ $purpose != survey || -n $dry_run$follow_up ]] || unrecorded["|$partition"]+=--expect=$nodes$'\n'
  done < "$scratch/jobs"
  mkdir "$scratch/expected"
  record_expected "$scratch/expected"

  while IFS='|' read -r kind purpose first_job partition nodes options reason; do
    case $kind in
      job) submit_survey "$purpose" "$first_job" "$partition" "$nodes" "$options" "$reason" ;;
      deferred)
        say "$nodes will be submitted when these jobs have ended: no more may be queued"
        list_job "|$purpose|$first_job|$partition|$nodes"
        ;;
      untested) leave_untested "$partition" "$nodes" "$reason" ;;
      merge) merge_options=$options ;;
    esac
  done < "$scratch/jobs"
}

# Its comment is how --wait knows it, even where it has moved itself to another node.
submit_merge() {
  local after job_settings=("LINKSURVEY_MERGE_OPTIONS=$merge_options" LINKSURVEY_FOLLOW_UP=yes
    ${account:+"SBATCH_ACCOUNT=$account"} ${qos:+"SBATCH_QOS=$qos"} ${reservation:+"SBATCH_RESERVATION=$reservation"})
  after=$(IFS=: && echo "${survey_ids[*]}")
  # shellcheck disable=SC2086  # A list of words
  submit merge $merge_options "--dependency=afterany:$after" --output=/dev/null "--comment=$folder" \
    ${LINKSURVEY_MERGE_EXCLUDE:+"--exclude=$LINKSURVEY_MERGE_EXCLUDE"} "$jobscripts/merge.sbatch" "$folder" || return
  [[ -n $dry_run ]] || echo "job $job_id then merges and compares them, into $folder"
}

# In older releases its dependency hides any other reason for which it is pending, so Slurm is asked beforehand.
merge_can_start() {
  local said
  # shellcheck disable=SC2086  # A list of words
  said=$(sbatch --test-only "${every_job[@]}" ${merge_options% --array=*} "$jobscripts/merge.sbatch" 2>&1) && return
  say "the merge job could never start (see --merge-partition): $said"
  return 1
}

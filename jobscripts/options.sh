# shellcheck shell=bash
# The options of linksurvey-submit, and the copy of them that a results folder keeps.
# shellcheck disable=SC2154,SC2034  # Variables are shared with the caller

partitions="" hosts="" exclude="" folder="" again="" follow_up="" dry_run="" wait=""
merge_partition=${LINKSURVEY_MERGE_PARTITION:-}
account=${SBATCH_ACCOUNT:-} qos=${SBATCH_QOS:-} reservation=${SBATCH_RESERVATION:-}
survey_jobs=(${SBATCH_CONSTRAINT:+"--constraint=$SBATCH_CONSTRAINT"}) run_options=()
unset SBATCH_{ACCOUNT,QOS,RESERVATION,CONSTRAINT}

# The settings that have no option.
readonly environment_settings=(LINKSURVEY LINKSURVEY_{MODULES,PMI,GPUS,STEP_SECONDS,REPEAT_PAUSE})

# Returns 1 for an option that is not this command's own.
take_option() {
  case $1 in
    -p | --partition) partitions=$2 ;;
    -w | --nodelist) hosts=$2 ;;
    -x | --exclude) exclude=$2 ;;
    -o | --output) folder=$2 ;;
    --again) folder=$2 again=yes ;;
    --follow-up) folder=$2 follow_up=yes ;;
    --profile) LINKSURVEY_PROFILE=$2 ;;
    --criteria) LINKSURVEY_CRITERIA=$2 ;;
    --launcher) LINKSURVEY_LAUNCHER=$2 ;;
    --timeout) LINKSURVEY_TIMEOUT=$2 ;;
    --parallel) LINKSURVEY_PARALLEL=$2 ;;
    --job-nodes) LINKSURVEY_JOB_NODES=$2 ;;
    --simulate) LINKSURVEY_SCENARIO=$2 ;;
    --merge-partition) merge_partition=$2 ;;
    -A | --account) account=$2 ;;
    -q | --qos) qos=$2 ;;
    --reservation) reservation=$2 ;;
    -C | --constraint) survey_jobs+=("--constraint=$2") ;;
    -t | --time) survey_jobs+=("--time=$2") ;;
    *) return 1 ;;
  esac
}

read_arguments() {
  while (($#)); do
    case $1 in
      -h | --help) usage && exit 0 ;;
      -n | --dry-run) dry_run=yes ;;
      --wait) wait=yes ;;
      --) run_options=("${@:2}") && return ;;
      --*=*) take_option "${1%%=*}" "${1#*=}" || survey_jobs+=("$1") ;;
      *)
        if take_option "$1" "${2:-}"; then
          [[ -n ${2:-} ]] || die "$1 needs a value (see --help)"
          shift
        else
          [[ $1 == --* ]] || die "cannot use '$1': write sbatch's options as --OPTION=VALUE (see --help)"
          survey_jobs+=("$1")
        fi
        ;;
    esac
    shift
  done
}

# Sets `given_settings` to NAME=VALUE for each setting that came from the environment, sbatch's own too.
note_environment() {
  local name
  given_settings=()
  for name in "${environment_settings[@]}" "${!SBATCH_@}"; do
    if printenv "$name" > /dev/null; then given_settings+=("$name=${!name}"); fi
  done
}

# What later jobs reuse, so that a repeated node is measured and judged like the rest.
save_options() {
  printf '%s\0' "--partition=$partitions" "--profile=$LINKSURVEY_PROFILE" "--criteria=$LINKSURVEY_CRITERIA" \
    "--launcher=$LINKSURVEY_LAUNCHER" "--timeout=$LINKSURVEY_TIMEOUT" "--parallel=$LINKSURVEY_PARALLEL" \
    "--simulate=$LINKSURVEY_SCENARIO" "--merge-partition=$merge_partition" "--job-nodes=$LINKSURVEY_JOB_NODES" \
    "${every_job[@]}" "${survey_jobs[@]}" -- "${own_run_options[@]}" > "$folder/options"
  printf '%s\0' "${given_settings[@]}" > "$folder/environment"
}

# The arguments $@, and settings that are in the environment now, override what was saved.
restore_options() {
  local saved=() setting
  [[ -f $folder/options ]] || die "$folder is not the folder of a submission"
  [[ ! -f $folder/environment ]] || mapfile -d '' saved < "$folder/environment"
  for setting in "${saved[@]}"; do
    [[ -z $setting ]] || printenv "${setting%%=*}" > /dev/null || export "${setting?}"
  done
  mapfile -d '' saved < "$folder/options"
  survey_jobs=()
  read_arguments "${saved[@]}"
  read_arguments "$@"
}

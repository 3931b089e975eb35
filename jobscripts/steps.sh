# shellcheck shell=bash
# The job steps of survey.sbatch. A launcher's exit status proves nothing, so none is looked at: what
# counts is the files in $folder/steps.
# shellcheck disable=SC2154  # Variables are shared with the caller

# How long a step may go on once its file is written or it has been told to stop.
readonly linger_seconds=20
readonly srun=(srun --overlap --no-kill --cpu-bind=none --export=ALL)

# Sets `nodes`, `gpus_of`, `total_gpus` and `most_gpus`. An exclusive job has every GPU of its nodes,
# however many it asked for.
read_allocation() {
  declare -gA gpus_of=()
  nodes=() total_gpus=0 most_gpus=0
  local line hosts gpus node
  while read -r line; do
    [[ $line =~ ^Nodes=([^ ]+)\ CPU_IDs=.*\ GRES=(.*)$ ]] || continue
    hosts=${BASH_REMATCH[1]}
    gpus=$(count_gpus "${BASH_REMATCH[2]}")
    ((gpus > 0)) || continue
    while read -r node; do
      nodes+=("$node")
      gpus_of[$node]=$gpus
      ((total_gpus += gpus, most_gpus = gpus > most_gpus ? gpus : most_gpus))
    done < <(scontrol show hostnames "$hosts")
  done < <(scontrol --details show job "$SLURM_JOB_ID")
  ((total_gpus > 0)) ||
    die "the job has no GPUs: ask for --gpus-per-node, or set LINKSURVEY_GPUS where Slurm does not manage them"
  # The steps ask for their own tasks and GPUs, and would inherit the job's request from these.
  unset SLURM_NTASKS SLURM_NPROCS SLURM_NTASKS_PER_{NODE,GPU,SOCKET,CORE,TRES} SLURM_CPUS_PER_{TASK,GPU} \
    SLURM_GPUS SLURM_GPUS_PER_{NODE,TASK,SOCKET} SLURM_{GPU,TRES}_BIND SLURM_TRES_PER_TASK SLURM_DISTRIBUTION
}

# Runs the launcher command $2... with `linksurvey run` writing steps/$1.h5. It returns even where a rank
# is stuck in the driver, which no signal ends and which keeps its launcher waiting.
run_step() {
  local output=$folder/steps/$1.h5 deadline=$((SECONDS + step_seconds)) ending="" launcher
  "${@:2}" "$LINKSURVEY" run -o "$output" ${LINKSURVEY_SCENARIO:+--simulate "$LINKSURVEY_SCENARIO"} \
    "${run_options[@]}" < /dev/null &
  launcher=$!
  while is_running "$launcher" && ((SECONDS < deadline)); do
    if [[ -z $ending && (-e $output || -e $stop_file) ]]; then
      ending=yes deadline=$((SECONDS + linger_seconds))
      [[ -e $output ]] || kill -USR1 "$launcher"
    fi
    sleep 0.2
  done
  is_running "$launcher" || return 0
  say "the step did not end in time, and is killed"
  end_process "$launcher"
}

nodes_are_alike() { ((total_gpus == most_gpus * SLURM_JOB_NUM_NODES)); }

# mpirun starts a daemon on every other node by an srun of its own, which would by default get only as many
# GPUs as the job asked for. Its environment is the one way to ask for them all.
launch_by_mpirun() {
  local node request="SLURM_GPUS=$((total_gpus - ${gpus_of[$SLURMD_NODENAME]:-0}))"
  nodes_are_alike && request="SLURM_GPUS_PER_TASK=$most_gpus"
  [[ -z $LINKSURVEY_GPUS ]] || request=""
  for node in "${nodes[@]}"; do echo "$node slots=${gpus_of[$node]}"; done > "$1"
  # It takes the fewer of the file's slots and this variable's.
  launch=(env ${request:+"$request"} "SLURM_TASKS_PER_NODE=$most_gpus(x$SLURM_JOB_NUM_NODES)"
    mpirun --hostfile "$1" -n "$total_gpus" --bind-to none)
}

launch_by_srun() {
  local node rank
  launch=("${srun[@]}" "--mpi=$LINKSURVEY_PMI" "--ntasks=$total_gpus")
  [[ -n $LINKSURVEY_GPUS ]] || launch+=(--gpus-per-task=1)
  nodes_are_alike && launch+=("--ntasks-per-node=$most_gpus") && return
  for node in "${nodes[@]}"; do
    for ((rank = 0; rank < ${gpus_of[$node]}; ++rank)); do echo "$node"; done
  done > "$1"
  launch=(env -u SLURM_NNODES -u SLURM_JOB_NUM_NODES "SLURM_HOSTFILE=$1" "${launch[@]}" --distribution=arbitrary)
}

survey_all_nodes() {
  local launch
  "launch_by_$LINKSURVEY_LAUNCHER" "$folder/steps/hosts"
  run_step job "${launch[@]}" > "$folder/steps/job.log"
}

# Where the site's MPI needs mpirun, the step is one task, from which the program starts its own ranks.
survey_one_node() {
  local node=$1 tasks=${gpus_of[$1]} mpi=$LINKSURVEY_PMI gpus=--gpus-per-task=1
  [[ $LINKSURVEY_LAUNCHER == srun ]] || tasks=1 mpi=none gpus=--gpus=${gpus_of[$node]}
  local launch=("${srun[@]}" "--mpi=$mpi" --nodes=1 "--nodelist=$node" "--ntasks=$tasks")
  [[ -n $LINKSURVEY_GPUS ]] || launch+=("$gpus")
  run_step "node-$node" "${launch[@]}" > "$folder/steps/node-$node.log" 2>&1
}

# Gives each node of the host list $1 a step of its own, LINKSURVEY_PARALLEL at a time.
repeat_nodes() {
  local node
  while read -r node; do
    while (($(jobs -rp | wc -l) >= LINKSURVEY_PARALLEL)); do sleep 0.2; done
    [[ -e $stop_file || -z ${gpus_of[$node]:-} ]] || survey_one_node "$node" &
  done < <(scontrol show hostnames "$1")
  # A trapped signal cuts a wait short.
  until wait; do :; done
}

# Builds the job's survey. A node whose own step left nothing gets that step's complaint as its reason.
merge_steps() {
  local reasons=() node step complaint
  for node in "${nodes[@]}"; do
    step=$folder/steps/node-$node
    [[ -e $step.log && ! -e $step.h5 && ! -e $step.h5.parts ]] || continue
    complaint=$(grep -m 1 -E '^(linksurvey|survey.sbatch|srun: error): ' -- "$step.log") &&
      reasons+=(--not-tested "$node=$complaint")
  done
  "$LINKSURVEY" merge "$folder/steps" -o "$folder/survey.h5" --force --expect "$SLURM_JOB_NODELIST" \
    --partition "$SLURM_JOB_PARTITION" "${reasons[@]}" || exit 2
}

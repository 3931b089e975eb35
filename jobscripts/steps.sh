# shellcheck shell=bash
# The job steps of survey.sbatch. A launcher's exit status proves nothing, so none is looked at: what
# counts is the files in $folder/steps.
# shellcheck disable=SC2154  # Variables are shared with the caller

# How long a step may go on once its file is written or it has been told to stop.
readonly linger_seconds=20
# How long a launcher gets to end its ranks before it is killed.
readonly ending_seconds=5
readonly srun=(srun --overlap --no-kill --cpu-bind=none --export=ALL)

# By node: its GPUs, and the name of the latest step that it had to itself.
declare -A gpus_of=() own_step=()
passes=0

# Sets `nodes`, `gpus_of`, `total_gpus` and `most_gpus`.
read_allocation() {
  nodes=() total_gpus=0 most_gpus=0
  local node gpus
  scontrol --details show job "$SLURM_JOB_ID" > "$scratch/job"
  ask_site allocation --gpus "${LINKSURVEY_GPUS:-0}" > "$scratch/allocation" || exit 2
  while IFS='|' read -r node gpus; do
    nodes+=("$node")
    gpus_of[$node]=$gpus
    ((total_gpus += gpus, most_gpus = gpus > most_gpus ? gpus : most_gpus))
  done < "$scratch/allocation"
  # The steps ask for their own tasks and GPUs, and would inherit the job's request from these.
  unset SLURM_NTASKS SLURM_NPROCS SLURM_NTASKS_PER_{NODE,GPU,SOCKET,CORE,TRES} SLURM_CPUS_PER_{TASK,GPU} \
    SLURM_GPUS SLURM_GPUS_PER_{NODE,TASK,SOCKET} SLURM_{GPU,TRES}_BIND SLURM_TRES_PER_TASK SLURM_DISTRIBUTION
}

# Runs the launcher command $2..., whose work is done once the file $1 exists. It returns even where a rank
# is stuck in the driver, which no signal ends and which keeps its launcher waiting, and then with 1.
supervise() {
  local output=$1 deadline=$((SECONDS + step_seconds)) ending="" process
  "${@:2}" < /dev/null &
  process=$!
  while is_running "$process" && ((SECONDS < deadline)); do
    if [[ -z $ending && (-e $output || -e $stop_file) ]]; then
      ending=yes deadline=$((SECONDS + linger_seconds))
      [[ -e $output ]] || kill -USR1 "$process"
    fi
    sleep 0.2
  done
  is_running "$process" || return 0
  say "the step did not end in time, and is killed"
  end_process "$process" "$ending_seconds"
  return 1
}

# Runs the launcher command $2... with `linksurvey run` writing steps/$1.h5.
run_step() {
  local output=$folder/steps/$1.h5
  supervise "$output" "${@:2}" "$LINKSURVEY" run -o "$output" \
    ${LINKSURVEY_SCENARIO:+--simulate "$LINKSURVEY_SCENARIO"} "${run_options[@]}"
}

# One node without the program would end the step of all, and one that cannot write would keep no part.
every_node_is_ready() {
  # shellcheck disable=SC2016  # For the nodes' shell
  supervise "" "${srun[@]}" --mpi=none --gres=none "--nodes=$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 \
    /bin/sh -c 'test -w "$1" && test -x "$2" && echo ready' - "$folder/steps" "$LINKSURVEY" > "$scratch/ready"
  (($(grep -c 'ready$' "$scratch/ready") == SLURM_JOB_NUM_NODES))
}

nodes_are_alike() { ((total_gpus == most_gpus * SLURM_JOB_NUM_NODES)); }

# mpirun starts its daemons by an srun of its own, which would by default get only as many GPUs as the job
# asked for. Its environment is the one way to ask for them all. Open MPI needs no daemon on this node.
launch_by_mpirun() {
  local node request="SLURM_GPUS=$((total_gpus - ${gpus_of[$SLURMD_NODENAME]:-0}))" slots=" slots="
  [[ -z $hydra ]] || request=SLURM_GPUS=$total_gpus slots=:
  nodes_are_alike && request="SLURM_GPUS_PER_TASK=$most_gpus"
  [[ -z $LINKSURVEY_GPUS ]] || request=""
  for node in "${nodes[@]}"; do echo "$node$slots${gpus_of[$node]}"; done > "$1"
  # It takes the fewer of the file's slots and this variable's.
  launch=(env ${request:+"$request"} "SLURM_TASKS_PER_NODE=$most_gpus(x$SLURM_JOB_NUM_NODES)"
    mpirun --hostfile "$1" -n "$total_gpus" --bind-to none)
}

launch_by_srun() {
  local node rank
  launch=("${srun[@]}" "--mpi=$plugin" "--ntasks=$total_gpus")
  [[ -n $LINKSURVEY_GPUS ]] || launch+=(--gpus-per-task=1)
  nodes_are_alike && launch+=("--ntasks-per-node=$most_gpus") && return
  for node in "${nodes[@]}"; do
    for ((rank = 0; rank < ${gpus_of[$node]}; ++rank)); do echo "$node"; done
  done > "$1"
  launch=(env -u SLURM_NNODES -u SLURM_JOB_NUM_NODES "SLURM_HOSTFILE=$1" "${launch[@]}" --distribution=arbitrary)
}

survey_all_nodes() {
  local launch
  [[ ! -e $stop_file ]] || return 0
  "launch_by_$launcher" "$folder/steps/hosts"
  # Over TCP, Open MPI 5 aborts each rank that had a connection to a dead one, and its healthy node would be
  # blamed. With this delay the launcher ends them all together.
  OMPI_MCA_opal_abort_delay=5 run_step job "${launch[@]}" > "$folder/steps/job.log"
}

# Where srun's ranks leave nothing, as with a broken MPI plugin, or where the site's MPI needs mpirun, the
# step is one task, from which the program starts its own ranks.
survey_one_node() {
  local node=$1 step=${own_step[$1]} launch=("${srun[@]}" --nodes=1 "--nodelist=$1")
  local each=--gpus-per-task=1 all=--gpus=${gpus_of[$1]}
  [[ -z $LINKSURVEY_GPUS ]] || each="" all=""
  if [[ $launcher == srun ]]; then
    run_step "$step" "${launch[@]}" "--mpi=$plugin" "--ntasks=${gpus_of[$node]}" ${each:+"$each"} || return
    [[ ! -e $stop_file ]] && own_step_left_nothing "$node" || return
  fi
  run_step "$step" "${launch[@]}" --mpi=none --ntasks=1 ${all:+"$all"}
}

own_step_left_nothing() {
  local step=$folder/steps/${own_step[$1]:-}
  [[ -n ${own_step[$1]:-} && ! -e $step.h5 && ! -e $step.h5.parts ]]
}

# Gives each of these nodes a step of its own, LINKSURVEY_PARALLEL at a time.
survey_each_node() {
  local node suffix=""
  ((++passes == 1)) || suffix=.$passes
  for node; do
    while (($(jobs -rp | wc -l) >= LINKSURVEY_PARALLEL)); do sleep 0.2; done
    [[ ! -e $stop_file ]] || break
    own_step[$node]=node-$node$suffix
    survey_one_node "$node" &> "$folder/steps/${own_step[$node]}.log" &
  done
  # A trapped signal cuts a wait short.
  until wait; do :; done
}

# Saves the verdict on the job's nodes, and sets `judged` to check's arguments for it. Suspects are judged
# with the submission's other jobs, which hold their earlier runs and the rest of their class.
judge_nodes() {
  if [[ -n ${LINKSURVEY_SUSPECTS:-} ]]; then
    find_job_surveys "$results"
    judged=("${surveys[@]}" --node "$SLURM_JOB_NODELIST")
    save_verdict "${judged[@]}" && return
    say "judging this job without the others"
  fi
  judged=("$folder/survey.h5")
  save_verdict "${judged[@]}" || exit 2
}

# Builds and judges the job's survey. A node whose own step left nothing gets that step's complaint as its reason.
merge_steps() {
  local reasons=() node complaint
  for node in "${nodes[@]}"; do
    own_step_left_nothing "$node" || continue
    complaint=$(grep -m 1 -E '^(linksurvey|survey.sbatch): |error: ' -- "$folder/steps/${own_step[$node]}.log") &&
      reasons+=(--not-tested "$node=$complaint")
  done
  "$LINKSURVEY" merge "$folder/steps" -o "$folder/survey.h5" --force --expect "$SLURM_JOB_NODELIST" \
    --partition "$SLURM_JOB_PARTITION" "${reasons[@]}" || exit 2
  judge_nodes
}

pause_before_repeat() {
  local tenths
  for ((tenths = 0; tenths < 10 * LINKSURVEY_REPEAT_PAUSE; ++tenths)); do [[ -e $stop_file ]] || sleep 0.1; done
}

repeat_suspects() {
  local node suspects=()
  while read -r node; do
    [[ -z ${gpus_of[$node]:-} ]] || own_step_left_nothing "$node" || suspects+=("$node")
  done < <(ask_site suspects --nodes "$SLURM_JOB_NODELIST" "$@")
  ((${#suspects[@]} > 0)) || return 0
  pause_before_repeat
  [[ ! -e $stop_file ]] || return 0
  say "repeating ${suspects[*]}, each in a step of its own"
  survey_each_node "${suspects[@]}"
  merge_steps
}

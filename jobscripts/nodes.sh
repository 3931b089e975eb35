# shellcheck shell=bash
# Chooses the nodes for linksurvey-submit, from what sinfo says of them.
# shellcheck disable=SC2154,SC2034  # Variables are shared with the caller

# `wanted` holds the nodes that were named, and `partition_of` those that have been placed.
declare -A wanted=() excluded=() partition_of=()
# By partition: its usable nodes with commas, their number, their least and most GPUs, and its longest job.
declare -A usable=() usable_count=() fewest_gpus=() most_gpus=() max_time=()
# By "PARTITION|REASON": the nodes that cannot be tested, with commas.
declare -A untestable=()
partitions_met=()

# Adds the names of the host list or @FILE $2 to the set named $1. The program reads the list, so that a
# file is taken in every form that `merge --expect` takes.
add_hosts() {
  local -n names=$1
  local list name
  record_nodes "$scratch/hosts.h5" "" --expect "$2"
  list=$(ask_program check "$scratch/hosts.h5" --names incomplete) || exit 2
  while read -r name; do names["$name"]=yes; done < <(scontrol show hostnames "$list")
}

# Sets `why` to the reason that a job which names this node would wait, or to nothing.
obstacle() {
  local availability=$1 state=$2 gpus=$3 reason=$4
  [[ $reason != none ]] || reason=""
  why=""
  case $state in
    down* | drain* | fail* | future* | inval* | unk*) why="${state%%[^a-z_]*}${reason:+: $reason}" ;;
    *\*) why="not responding" ;;
    maint* | reserved*) [[ -n $reservation ]] || why="in a reservation" ;;
  esac
  [[ -n $why || $availability == up ]] || why="its partition is $availability"
  [[ -n $why || $gpus != 0 ]] || why="Slurm lists no GPU on it"
}

place_node() {
  local node=$1 partition=$2 gpus=$3 why=$4
  partition_of[$node]=$partition
  [[ " ${partitions_met[*]} " == *" $partition "* ]] || partitions_met+=("$partition")
  if [[ -n $why ]]; then
    untestable["$partition|$why"]+=$node,
    return
  fi
  usable[$partition]+=$node,
  usable_count[$partition]=$((${usable_count[$partition]:-0} + 1))
  ((gpus >= ${fewest_gpus[$partition]:-gpus + 1})) || fewest_gpus[$partition]=$gpus
  ((gpus <= ${most_gpus[$partition]:-0})) || most_gpus[$partition]=$gpus
}

# Places the nodes of partition $1, or of all partitions, that have no place yet.
read_partition() {
  local listing node partition availability state gres limit reason why
  local -A gpus_in=()
  listing=$(sinfo --noheader --Node ${1:+"--partition=$1"} --format='%N|%R|%a|%T|%G|%l|%E') ||
    die "sinfo failed"
  [[ -n $listing ]] || die "Slurm has no nodes${1:+ in a partition named $1}"
  while IFS='|' read -r node partition availability state gres limit reason; do
    [[ -z ${partition_of[$node]:-}${excluded[$node]:-} ]] || continue
    [[ ${#wanted[@]} == 0 || -n ${wanted[$node]:-} ]] || continue
    [[ -n ${gpus_in[$gres]:-} ]] || gpus_in[$gres]=$(count_gpus "$gres")
    max_time[$partition]=$limit
    obstacle "$availability" "$state" "${gpus_in[$gres]}" "$reason"
    place_node "$node" "$partition" "${gpus_in[$gres]}" "$why"
  done <<< "$listing"
}

# A node that is in several of the partitions $1 is surveyed once, in the first.
choose_nodes() {
  local names=("") name
  [[ -z $1 ]] || IFS=, read -ra names <<< "$1"
  for name in "${names[@]}"; do read_partition "$name"; done
  for name in "${!wanted[@]}"; do
    [[ -n ${partition_of[$name]:-}${excluded[$name]:-} ]] ||
      untestable["|Slurm has no such node${1:+ in $1}"]+=$name,
  done
}

# Folds names with commas into a host list. Through a file, because a fleet's names outgrow an argument.
fold_names() {
  printf '%s\n' "${1%,}" > "$scratch/names"
  scontrol show hostlistsorted "$scratch/names"
}

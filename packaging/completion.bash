# shellcheck shell=bash
# Bash completion for linksurvey. Commands and options come from --help, so they cannot go stale.

_linksurvey() {
  local program=$1 word=$2 previous=$3 choices
  case $previous in
    --profile) choices="quick standard full" ;;
    --placement) choices="near far near,far" ;;
    --format)
      choices="csv json"
      [[ ${COMP_WORDS[1]} != check ]] || choices="text json junit prometheus"
      ;;
    --launcher) choices="srun mpirun" ;;
    --by) choices="partition class run" ;;
    *)
      if ((COMP_CWORD == 1)); then
        choices=$("$program" --help | awk 'listed && /^  [a-z]/ { print $1 } tolower($0) ~ /^subcommands/ { listed = 1 }')
      elif [[ $word == -* ]]; then
        choices=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]*' | sort -u)
      else
        return 0
      fi
      ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _linksurvey linksurvey

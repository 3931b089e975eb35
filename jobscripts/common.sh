# shellcheck shell=bash
# What the scripts that call the program share. The caller sets `jobscripts` to the folder of this file.
# shellcheck disable=SC2154  # That variable

# Sets LINKSURVEY to the program's full path: the installed one, the checkout's, or else the one on PATH.
find_program() {
  local candidates=("$jobscripts/../../../bin/linksurvey" "$jobscripts/../build/linksurvey" linksurvey)
  local candidate found
  [[ -z ${LINKSURVEY:-} ]] || candidates=("$LINKSURVEY")
  for candidate in "${candidates[@]}"; do
    found=$(type -P -- "$candidate") || continue
    LINKSURVEY=$(realpath -- "$found")
    export LINKSURVEY LINKSURVEY_JOBSCRIPTS=$jobscripts
    return 0
  done
  echo "cannot find the program ${LINKSURVEY:-linksurvey}: set LINKSURVEY to its path" >&2
  return 2
}

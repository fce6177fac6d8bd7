# shellcheck shell=bash
# Sourced by run.sh after it has set $recipe. Takes --stage, --stop-stage and --work-dir, and leaves the other
# options to the numbered scripts. Defines $data, $exp, and `stage N SCRIPT ARGUMENTS...`.
: "${recipe:?}"
export PYTHONUTF8=1  # file names are UTF-8 under any locale
# Otherwise glibc returns each short file's arrays to the system, which takes a tenth of a recipe's time.
export MALLOC_MMAP_THRESHOLD_=${MALLOC_MMAP_THRESHOLD_:-32000000} MALLOC_TRIM_THRESHOLD_=${MALLOC_TRIM_THRESHOLD_:-64000000}
first_stage='' stop_stage='' work_dir='' options=()

refuse() { echo "error: $*. See $0 --help" >&2; exit 2; }
# once OPTION EARLIER_VALUE VALUE
once() { [ "${2:-$3}" = "$3" ] || refuse "$1 is given twice, as $2 and as $3, and takes one value; keep one"; }

while [ $# -gt 0 ]; do
  case $1 in
    -h | --help)
      sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$recipe/run.sh"
      printf '\noptions:\n'
      printf '  %-22s%s\n' "--stage N" "start at this stage, with the last run's options" \
        "--stop-stage N" "stop after this stage" "--work-dir DIR" "where data/ and exp/ go (default: the recipe's folder)"
      "$EMEME_PYTHON" "$EMEME_ROOT/${help_script:-steps/02_make_units.py}" --help | sed '1,/^  -h, --help/d'
      exit 0 ;;
    --stage=* | --stop-stage=* | --work-dir=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" ;;
    --stage | --stop-stage)
      [[ ${2:-} =~ ^[0-9]{1,3}$ ]] || refuse "$1 needs a number from 1 to 7"
      if [ "$1" = --stage ]; then
        once "$1" "$first_stage" $((10#$2))
        first_stage=$((10#$2))
      else
        once "$1" "$stop_stage" $((10#$2))
        stop_stage=$((10#$2))
      fi
      shift 2 ;;
    --work-dir)
      [ -n "${2:-}" ] || refuse "--work-dir needs a folder"
      once "$1" "$work_dir" "$2"
      work_dir=$2
      shift 2 ;;
    *) options+=("$1"); shift ;;
  esac
done
: "${first_stage:=1}" "${stop_stage:=7}" "${work_dir:=$recipe}"
[ "$first_stage" -ge 1 ] || first_stage=1
if [ "$first_stage" -gt 7 ] || [ "$first_stage" -gt "$stop_stage" ]; then
  refuse "there is no stage from $first_stage to $stop_stage"
fi

[[ $work_dir = /* ]] || work_dir=$PWD/$work_dir
# shellcheck disable=SC2034  # run.sh uses it
data=${work_dir%/.}/data exp=${work_dir%/.}/exp
mkdir -p "$data"
exec 9>>"$data/.lock"  # the first script locks it, and the lock lasts until this shell ends

stage() {
  if [ "$1" -ge "$first_stage" ] && [ "$1" -le "$stop_stage" ]; then
    echo "== Stage $1: $2" >&2
    EMEME_LOCK_FD=9 "$EMEME_PYTHON" "$EMEME_ROOT/$2" "${@:3}" --recipe "$recipe" --first-stage "$first_stage" \
      ${options[@]+"${options[@]}"} &
    wait $!
  fi
}
# A stage runs in the background, so that a signal to this shell alone reaches it at once.
stop_stage_and_exit() { kill -TERM $! 2>/dev/null || true; wait; exit "$1"; }
trap 'stop_stage_and_exit 130' INT
trap 'stop_stage_and_exit 143' TERM HUP

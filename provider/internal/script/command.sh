# shellcheck shell=sh disable=SC2154
# Runs a guest:Command apart from the agent, so that a later request can find it, wait for it or stop it.
#
#   action   prepare, run, clear or stop
#   dir      the job's directory, which holds its input and its output
#   inputs   tells this job from an earlier one in the same directory
#   marker   a file that outlasts a boot, or nothing; it gets the text of $turn when the job starts
#   limit    the most bytes that the job may write to stdout, and to stderr
#   failed   for clear: set if the failure is being reported, so that the next try is no repeat
umask 077

running() { [ ! -e "$dir/status" ] && [ -s "$dir/pid" ] && read -r pid <"$dir/pid" && kill -0 "$pid" 2>/dev/null; }

stop() {
  if running; then
    kill -TERM "-$pid" 2>/dev/null || :
    for _ in 1 2 3 4 5 6 7 8; do
      kill -0 "-$pid" 2>/dev/null || break
      sleep 0.25
    done
    kill -KILL "-$pid" 2>/dev/null || :
  fi
  rm -rf "$dir"
}

prepare() {
  if [ -d "$dir/started" ] && [ "$(cat "$dir/inputs")" = "$inputs" ]; then
    echo started
    return
  fi
  stop
  mkdir -p "$dir"
  echo "$inputs" >"$dir/inputs"
  : >"$dir/stdin"
  if [ -e "$marker" ] && [ "$(cat "$marker")" = "$turn" ]; then echo repeated; else echo new; fi
}

start() {
  if [ -n "$marker" ]; then
    mkdir -p "${marker%/*}"
    echo "$turn" >"$marker"
    sync "$marker" "${marker%/*}"
  fi
  # systemd would kill the job along with the agent, which a package upgrade restarts.
  set --
  [ ! -d /run/systemd/system ] || set -- systemd-run --scope --quiet
  setsid "$@" sh "$dir/run" <"$dir/stdin" >>"$dir/stdout" 2>>"$dir/stderr" &
  echo $! >"$dir/pid"
}

measure() {
  # shellcheck disable=SC2046 # The two sizes become two words.
  set -- $(stat -c %s "$dir/stdout" "$dir/stderr")
  out=$1 err=$2
  [ "$out" -le "$limit" ] && [ "$err" -le "$limit" ]
}

# run prints how the job ended, and the lengths of its stdout and stderr.
run() {
  if [ ! -d "$dir" ]; then
    echo lost 0 0
    return
  fi
  : >>"$dir/stdout" 2>>"$dir/stderr"
  if mkdir "$dir/started" 2>/dev/null; then start; else sleep 1; fi
  rounds=0
  while running && measure; do
    rounds=$((rounds + 1))
    if [ $rounds -le 10 ]; then sleep 0.1; else sleep 0.5; fi
  done
  if ! measure; then
    echo overflowed "$out" "$err"
  elif [ -e "$dir/status" ]; then
    echo "$(cat "$dir/status")" "$out" "$err"
  else
    echo killed "$out" "$err"
  fi
}

case $action in
prepare) prepare ;;
run) run ;;
stop) stop ;;
clear)
  stop
  [ -z "$failed" ] || [ -z "$marker" ] || rm -f "$marker"
  ;;
esac

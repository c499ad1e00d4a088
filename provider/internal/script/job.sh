# shellcheck shell=sh disable=SC2154
# Runs its arguments in $dir, and leaves their output and their exit code in the directory $job.
#
# The output goes through pipes, because a write to /dev/stdout would empty a file. Any user may open them, for a command
# that changes its own. A command that signals its whole process group must not end this script.
trap : TERM
mkfifo -m 666 "$job/out" "$job/err"
(trap '' TERM && exec cat "$job/out" >>"$job/stdout") &
out=$!
(trap '' TERM && exec cat "$job/err" >>"$job/stderr") &
err=$!
(
  umask 022
  unset LC_ALL
  export HOME="${HOME:-/root}"
  cd "$dir" 2>/dev/null || { echo "dir: the guest has no directory $dir" >&2 && exit 1; }
  export_all
  command -v "$1" >/dev/null || { echo "interpreter: the guest has no program $1" >&2 && exit 127; }
  exec "$@"
) >"$job/out" 2>"$job/err"
echo $? >"$job/status.new"
# A daemon that the command has started may keep the pipes open for good.
rounds=0
while { kill -0 $out || kill -0 $err; } 2>/dev/null && [ $((rounds += 1)) -le 40 ]; do sleep 0.05; done
mv "$job/status.new" "$job/status"

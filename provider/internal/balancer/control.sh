#!/bin/sh
# Runs HAProxy for pulumi-libvirt-native, beside the distribution's own and without touching that.
# The provider sends this script with every request, and installs a copy for the service to start with.
#
#   stage ID            add standard input to a configuration
#   apply ID SELF PORT  check that, swap it in and reload; SELF is this script, and the PORTs are in hex
#   start               start HAProxy, or replace the running one
#   report              print what the provider wants to know
#   remove              stop HAProxy and remove all of this
set -eu
export PATH="$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
[ ! -e /proc/net/if_inet6 ] || export HAS_IPV6=1
etc=/etc/pulumi-lb run=/run/pulumi-lb unit=/etc/systemd/system/pulumi-lb.service stats_port=61936
config=$etc/haproxy.cfg
umask 077

die() { echo "$*" >&2; exit 1; }

has_systemd() { [ -d /run/systemd/system ]; }

# A process ID may have been reused, so its command line decides.
is_ours() { grep -qs "$config" "/proc/$1/cmdline"; }

current() { read -r pid 2>/dev/null <$run/pid && is_ours "$pid" && echo "$pid"; }

processes() { for pid in $(pidof haproxy); do ! is_ours "$pid" || echo "$pid"; done; }

ask() {
  if command -v bash >/dev/null; then
    # shellcheck disable=SC2016 # The inner shell expands these.
    bash -c 'exec 3<>"/dev/tcp/127.0.0.1/$1" && echo "$2" >&3 && cat <&3' bash $stats_port "$1"
  else
    echo "$1" | nc 127.0.0.1 $stats_port
  fi
}

stage() {
  command -v haproxy >/dev/null ||
    die "the guest has no haproxy; install it there, and if cloud-init does that, set waitFor.cloudInit on the Domain"
  mkdir -p $run
  cat >>"$run/$1.cfg"
}

# A request that the provider gave up on may still be running. The lock is a link to the ID of its holder.
lock() {
  until ln -s $$ $run/lock 2>/dev/null; do
    if [ -e "/proc/$(readlink $run/lock)/cmdline" ] && [ -L $run/lock ]; then sleep 1; else mkdir -p $run && rm -f $run/lock; fi
  done
  trap 'rm -f $run/lock "${next:-}"' EXIT
}

# HAProxy would share a port with another HAProxy in silence, and pauses all its listeners while it fights for one.
check_ports() {
  ours=$(for pid in $(processes); do ls -l "/proc/$pid/fd" || true; done)
  cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | while read -r _ address _ state _ _ _ _ _ inode _; do
    case "$state $* " in "0A"*" ${address#*:} "*) ;; *) continue ;; esac
    case $ours in *"socket:[$inode]"*) continue ;; esac
    die "port: another program in the guest listens on $((0x${address#*:})); stop it, or choose another port"
  done
}

unit_text() {
  cat <<UNIT
[Unit]
Description=HAProxy for pulumi-libvirt-native
After=network.target

[Service]
Type=forking
PIDFile=$run/pid
ExecStart=/bin/sh $etc/control start
ExecReload=/bin/sh $etc/control start
Restart=on-failure

[Install]
WantedBy=multi-user.target
UNIT
}

unit_is_intact() { [ "$(cat $unit 2>/dev/null)" = "$(unit_text)" ] && [ -e /etc/systemd/system/multi-user.target.wants/pulumi-lb.service ]; }

# The agent waits for every process that holds its output open, so HAProxy's goes to a file.
reload() {
  if ! has_systemd; then
    sh $etc/control start </dev/null >/dev/null 2>&1
    return
  fi
  if ! unit_is_intact; then
    rm -f $unit
    (umask 022 && unit_text >$unit) && systemctl daemon-reload && systemctl --quiet enable pulumi-lb || return
  fi
  systemctl reload-or-restart pulumi-lb
}

apply() {
  next=$run/$1.cfg self=$2
  shift 2
  lock
  [ -e $run/state ] || echo 1 >$run/state
  messages=$(haproxy -c -f "$next" 2>&1) || die "HAProxy refuses the configuration: $messages"
  check_ports "$@"
  mkdir -p $etc
  cp "$next" $etc/next.cfg
  printf %s "$self" >$etc/control.next && mv $etc/control.next $etc/control
  rm -f $etc/previous.cfg $run/messages
  [ ! -e $config ] || ln $config $etc/previous.cfg
  mv $etc/next.cfg $config
  if ! reload; then
    messages=$(cat $run/messages 2>/dev/null || true)
    rm $config
    [ ! -e $etc/previous.cfg ] || mv $etc/previous.cfg $config
    die "HAProxy did not start with the configuration: $messages"
  fi
  sync $config $etc/control 2>/dev/null || true
}

# A new process would take every member to be up, and drop it at its first failed check. So it is told what the old one
# knew, of the members that it will check: one that it does not check could never come up again.
note_health() {
  # shellcheck disable=SC2016 # awk expands these.
  { ask "show servers state" || true; } | awk 'BEGIN { print 1 }
    NR == FNR { if ($1 == "server" && $NF == "check") checked[$2] = 1; next }
    $4 in checked' $config - >$run/state
}

start() {
  mkdir -p $run
  if old=$(current); then
    note_health
    set -- -x $run/admin.sock -sf "$old"
  else
    echo 1 >$run/state
  fi
  haproxy -D -f $config -p $run/pid "$@" >$run/messages 2>&1
}

report() {
  echo "== config"
  sha256sum 2>/dev/null <$config || true
  echo "== service"
  if now=$(current) && [ -s $etc/control ] && { ! has_systemd || unit_is_intact; }; then echo running; fi
  echo "== stats"
  ask "show stat" 2>/dev/null || true
  echo "== retiring"
  for pid in $(processes); do [ "$pid" = "$now" ] || ls -l "/proc/$pid/fd" 2>/dev/null || true; done
  echo "== sockets"
  [ "${1:-}" != sockets ] || cat /proc/net/tcp /proc/net/tcp6 2>/dev/null || true
}

remove() {
  lock
  if has_systemd && [ -e $unit ]; then
    systemctl --quiet disable --now pulumi-lb
    rm $unit
    systemctl daemon-reload
  fi
  for pid in $(processes); do kill "$pid" || true; done
  rm -rf $etc $run
}

case $1 in
stage | apply | start | report | remove) "$@" ;;
*) die "usage: control stage|apply|start|report|remove" ;;
esac

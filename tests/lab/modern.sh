# shellcheck shell=bash disable=SC2154 # libvirt-lab sources this file, and sets dir, self and tools.
# What a modern lab does differently. It runs on an overlay of the Debian 13 that make-modern installs.

is_modern() { [ -e "$dir/is-modern" ]; }

configure_modern() {
  local root=$tools/debian-13 pair
  [ -d "$root" ] || die "Debian 13 is not installed: run make modern-root"
  ! is_modern || return 0
  for pair in etc:/etc lib:/var/lib log:/var/log cache:/var/cache; do cp -aT "$root${pair#*:}/libvirt" "$dir/${pair%%:*}"; done
  rm -f "$dir"/etc/qemu/networks/{,autostart/}default.xml
  echo 'cgroup_controllers = []' >>"$dir/etc/qemu.conf" # The cgroups are the machine's.
  touch "$dir/is-modern"
}

# Mounts a writable view of the directory $1 at $2. What is written stays in the lab, under the name $3.
mount_overlay() {
  mkdir -p "$2" "$dir/overlays/$3"/{upper,work}
  mount -t overlay overlay -o "lowerdir=$1,upperdir=$dir/overlays/$3/upper,workdir=$dir/overlays/$3/work" "$2"
}

# Makes a /dev in $1 with the modes that udev would give, which an unprivileged QEMU needs. It has no kvm.
make_dev() {
  local node name major minor
  mount -t tmpfs -o mode=755 tmpfs "$1"
  mkdir -p "$1"/{net,pts,shm}
  for node in null:1:3 zero:1:5 full:1:7 random:1:8 urandom:1:9 tty:5:0 ptmx:5:2 net/tun:10:200 loop-control:10:237; do
    IFS=: read -r name major minor <<<"$node"
    mknod -m 666 "$1/$name" c "$major" "$minor"
  done
  for minor in $(seq 0 63); do mknod -m 660 "$1/loop$minor" b 7 "$minor"; done
  # The kernel makes a macvtap's node only in the machine's /dev.
  mkdir "$1/machine"
  mount --bind /dev "$1/machine"
  ln -s machine/tap{1..2000} "$1"
  ln -s /proc/self/fd "$1/fd"
  for node in 0:stdin 1:stdout 2:stderr; do ln -s "/proc/self/fd/${node%:*}" "$1/${node#*:}"; done
  mount -t devpts -o newinstance,gid=5,mode=620,ptmxmode=666 devpts "$1/pts"
  mount -t tmpfs tmpfs "$1/shm"
}

# Of the machine's files, the lab then sees the temporary directories, these scripts and the guest images.
enter_modern_root() {
  local new=$dir/root shared
  mount_overlay "$tools/debian-13" "$new" root
  mount -t proc proc "$new/proc"
  make_dev "$new/dev"
  mount_libvirt_dirs "$new"
  for shared in /tmp "${TMPDIR:-/tmp}" "$(dirname "$self")"; do
    mkdir -p "$new$shared"
    mount --bind "$shared" "$new$shared"
  done
  mount_overlay "$tools/images" "$new$tools/images" images # libvirt gives a kernel to QEMU's user
  printf '127.0.0.1 localhost %s\n::1 localhost\n' "$(hostname)" >"$new/etc/hosts"
  : >"$new/etc/resolv.conf"
  cd "$new" || exit
  mkdir -p old
  pivot_root . old
  cd / && hash -r
  umount --lazy /old
  mount --make-rshared / # as under systemd: QEMU's own mount namespace needs it
}

# A session daemon answers only its own user, so the URI names a bridge that runs as alice.
start_session() {
  local as_alice=("$self" exec "$dir" env --chdir=/ --ignore-environment PATH=/usr/bin:/usr/sbin HOME=/home/alice
    XDG_RUNTIME_DIR=/run/user/1500 setpriv --reuid alice --regid alice --init-groups)
  is_modern || die "only a modern lab has a session daemon"
  if [ ! -e "$dir/as-alice" ]; then
    "$self" exec "$dir" install -d -o alice -g alice -m 700 /run/user/1500
    # passt copies the host's address and route. Without them the guest gets a link-local address, and waits for a better one.
    "$self" exec "$dir" sh -ec 'ip link add uplink up type bridge; ip address add 10.99.0.2/24 dev uplink
      ip route add default via 10.99.0.1'
    "${as_alice[@]}" libvirtd --daemon </dev/null >>"$dir/daemon.log" 2>&1
    printf '#!/usr/bin/env bash\nexec %s virt-ssh-helper qemu:///session\n' "${as_alice[*]@Q}" >"$dir/as-alice"
    chmod +x "$dir/as-alice"
  fi
  await_daemon "qemu+ext:///session?command=$dir/as-alice"
}

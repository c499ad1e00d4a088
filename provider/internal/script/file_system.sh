# shellcheck shell=sh disable=SC2154
# Formats, mounts and grows the file system on a disk, or unmounts it. What it prints on stdout is a warning.
#
#   action       fit, describe, unmount (the mount that fit made) or release (every mount, before disks leave)
#   serial       the disk's; empty for the root file system; for release, several with spaces between them
#   mount        where to mount it, or nothing
#   fstab_mount  the same, as /etc/fstab and /proc/mounts spell it
#   filesystem   what to put on a blank disk
#   made_blank   set if the disk was made blank for this mount
#   bytes        the size that the disk has, or is about to get
by_id=/dev/disk/by-id/virtio-$serial
newline='
'
# What has been unmounted, as lines of DEVICE PLACE, the outermost first. Whatever is listed at the end is mounted again.
lifted=
# With nofail, the guest boots even if the disk has left. The comment marks the line as this script's.
options=defaults,nofail,comment=pulumi

fail() {
  echo "$1" >&2
  exit 1
}

# find_disk sets disk to the kernel's name for the disk, such as vdb.
find_disk() {
  for file in /sys/block/*/serial; do
    disk=${file%/serial} found=
    disk=${disk##*/}
    [ ! -e "$file" ] || read -r found <"$file" || : # It has no line end.
    [ "$found" != "$serial" ] || [ ! -b "/dev/$disk" ] || return 0
  done
  return 1
}

# within SECONDS COMMAND tries the command until it succeeds.
within() {
  tries=$(($1 * 2))
  shift
  until "$@"; do
    [ $((tries -= 1)) -gt 0 ] || return 1
    sleep 0.5
  done
}

# places prints where the disk or one of its partitions is mounted, the latest first.
places() { awk -v device="^/dev/${disk}[0-9]*\$" '$1 ~ device { all = $2 "\n" all } END { printf "%s", all }' /proc/mounts; }

unescape() { printf '%b' "$(printf '%s' "$1" | sed 's/\\\([0-7][0-7][0-7]\)/\\0\1/g')"; }

fstab_line() { [ ! -e /etc/fstab ] || awk -v source="$by_id" -v options="$options" \
  '($1 == source || $1 == source "-part1") && $4 == options' /etc/fstab; }

# set_fstab_line replaces the disk's line in /etc/fstab, or with no argument removes it. A line that a former disk has
# left for the same place goes too. Lines that someone else wrote stay.
set_fstab_line() {
  [ "$(fstab_line)" != "${1-}" ] || return 0
  touch /etc/fstab
  cp -p /etc/fstab /etc/fstab.new
  place=$fstab_mount awk -v source="$by_id" -v options="$options" \
    '$4 != options || ($1 != source && $1 != source "-part1" && $2 != ENVIRON["place"])' /etc/fstab >/etc/fstab.new
  [ $# = 0 ] || printf '%s\n' "$1" >>/etc/fstab.new
  sync /etc/fstab.new
  mv -f /etc/fstab.new /etc/fstab
  [ ! -d /run/systemd/system ] || systemctl daemon-reload
}

mounted_at() { places | grep -qxF -- "$1"; }

put_back() {
  printf %s "$lifted" | while read -r device escaped; do
    place=$(unescape "$escaped")
    mkdir -p "$place" && mount "$device" "$place"
  done
}

# settle takes the disk off the list, once it is where it belongs.
settle() { lifted=$(printf %s "$lifted" | grep -v "^/dev/${disk}[0-9]* " || :) && lifted=${lifted:+$lifted$newline}; }

# lift PLACE unmounts what is there for now.
lift() {
  device=$(place=$1 awk '$2 == ENVIRON["place"] { device = $1 } END { print device }' /proc/mounts)
  [ -n "$device" ] || return 0
  place=$(unescape "$1")
  umount "$place" 2>/dev/null || fail "the disk at $place is in use; stop what uses it in the guest, and update again"
  lifted="$device $1$newline$lifted"
}

# lift_inside PLACE lifts the other disks that this script has mounted below a place.
lift_inside() {
  [ -e /etc/fstab ] || return 0
  set -f # A place may have a * in it.
  # shellcheck disable=SC2013 # /etc/fstab escapes spaces, and lift must run in this shell.
  for inner in $(place=$1/ awk -v options="$options" '$4 == options && index($2, ENVIRON["place"]) == 1 { print $2 }' /etc/fstab | sort -r); do
    lift "$inner"
  done
  set +f
}

# lift_former lifts the disk from where /etc/fstab has it, unless that is where it belongs.
lift_former() {
  former=$(fstab_line | awk '{ print $2; exit }')
  if [ -n "$former" ] && [ "$former" != "$fstab_mount" ] && mounted_at "$former"; then
    lift_inside "$former"
    lift "$former"
  fi
}

# A disk without a signature may still hold data, so only zeros count as blank. Reading them all takes minutes for a large
# disk. One that was made for this mount can hold only the file system that it got, which would show at its start.
is_blank() {
  if [ -n "$made_blank" ]; then set -- head -c 16777216; else set -- cat; fi
  # The one byte that is added shows that the programs ran.
  [ "$({ "$@" "/dev/$disk" || echo unreadable; echo; } | tr -d '\000' | head -c 2 | wc -c)" -eq 1 ]
}

# data_device prints the disk, or its first partition if it has no other.
data_device() {
  set -- "/sys/block/$disk/$disk"[0-9]*
  if [ "$*" = "/sys/block/$disk/${disk}1" ]; then echo "${disk}1"; else echo "$disk"; fi
}

mount_disk() {
  lift_inside "$fstab_mount"
  mkdir -p "$mount"
  [ "$(readlink -f "$mount")" = "$mount" ] || fail "mount: $mount leads through a symbolic link; set it to $(readlink -f "$mount")"
  ! cut -d' ' -f2 /proc/mounts | grep -qxF -- "$fstab_mount" ||
    fail "mount: something else is mounted at $mount; choose another place, or move that away in an update of its own"
  [ -z "$(find "$mount" -xdev -maxdepth 3 -path '*/.ssh/authorized_keys')" ] ||
    fail "mount: a disk at $mount would hide an account's SSH keys; attach it at another place, and move the files there first"
  if is_blank; then
    command -v "mkfs.$filesystem" >/dev/null || fail "filesystem: the guest has no mkfs.$filesystem; install it, or choose another"
    "mkfs.$filesystem" -q "/dev/$disk" >/dev/null
  fi
  [ -z "$(ls -A "$mount")" ] || echo "mount: $mount was not empty, and its files are hidden while disk $serial is mounted there"
  mount "/dev/$(data_device)" "$mount" 2>/dev/null || fail "mount: disk $serial is not blank, but holds no file system that the guest \
knows, and it is never formatted; remove mount, or make a file system on it yourself"
}

has_size() { read -r sectors <"/sys/class/block/$1/size" && [ $((sectors * 512 + 511)) -ge "$bytes" ]; }

# grow DEVICE TYPE PLACE has a mounted file system fill its disk.
grow() {
  node=$(readlink -f "/sys/class/block/$1") whole=$1
  if [ -e "$node/partition" ]; then
    whole=${node%/*}
    whole=${whole##*/}
  fi
  if [ -e "/sys/block/$whole/dm" ] || [ -e "/sys/block/$whole/md" ]; then
    echo "the file system at $3 is on LVM, RAID or an encrypted device, and does not grow with its disk; grow it in the guest"
    return
  fi
  within 10 has_size "$whole" || :
  if [ "$whole" != "$1" ] && ! said=$(growpart "/dev/$whole" "$(cat "$node/partition")" 2>&1); then
    case $said in
    *NOCHANGE*) ;;
    *) echo "the partition of $3 could not be grown, for which the guest needs growpart: $said" ;;
    esac
  fi
  case $2 in
  ext[34]) set -- resize2fs "/dev/$1" ;;
  xfs) set -- xfs_growfs "$3" ;;
  btrfs) set -- btrfs filesystem resize max "$3" ;;
  *)
    echo "the $2 file system at $3 does not grow with its disk; grow it in the guest"
    return
    ;;
  esac
  said=$("$@" 2>&1) || fail "the file system could not be grown: $said"
}

fit_root() {
  # shellcheck disable=SC2046 # The device's numbers, the type and the source become three words.
  set -- $(awk '$5 == "/" { for (i = 7; $i != "-"; i++); root = $3 " " $(i + 1) " " $(i + 2) } END { print root }' /proc/self/mountinfo)
  if [ -e "/sys/dev/block/$1" ]; then
    device=$(readlink -f "/sys/dev/block/$1")
  elif [ -b "$3" ]; then
    device=$(readlink -f "$3")
  else
    return 0 # It is in memory.
  fi
  grow "${device##*/}" "$2" /
}

fit() {
  within 30 find_disk || fail "the guest has no virtio disk with the serial $serial; attach one, or restart the VM if that is pending"
  if [ -n "$mount" ]; then
    lift_former
    mounted_at "$fstab_mount" || mount_disk
    settle
    [ "$(data_device)" = "$disk" ] || set -- -part1
    set_fstab_line "$by_id${1-} $fstab_mount auto $options 0 2"
  fi
  device=$(data_device)
  first=$(awk -v device="/dev/$device" '$1 == device { print $3, $2; exit }' /proc/mounts)
  [ -z "$first" ] || grow "$device" "${first% *}" "$(unescape "${first#* }")"
}

# release unmounts all of the disks or none.
release() {
  serials=$serial
  for serial in $serials; do
    find_disk || continue
    while escaped=$(places | head -n 1) && [ -n "$escaped" ]; do
      lift_inside "$escaped"
      lift "$escaped"
    done
  done
  for serial in $serials; do
    if find_disk; then settle; fi
    by_id=/dev/disk/by-id/virtio-$serial
    set_fstab_line
  done
}

trap put_back EXIT
case $action in
fit) if [ -z "$serial" ]; then fit_root; else fit; fi ;;
describe) if find_disk && mounted_at "$fstab_mount" && [ -n "$(fstab_line)" ]; then echo mounted; fi ;;
unmount)
  fstab_mount=
  if find_disk; then
    lift_former
    settle
  fi
  set_fstab_line
  ;;
release) release ;;
esac

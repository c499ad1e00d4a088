# shellcheck shell=sh disable=SC2154
# Puts a guest:File in place by a rename, describes it, or takes it away again.
#
#   action     stage, commit, abandon, describe or delete
#   path       the file
#   stage      a directory beside it, for the content while that arrives
#   records    has a directory for each file, with the token of its owner and the file that was there before
#   token      the resource's own; empty for one that was imported and never written
#   imported   set if the file that is there now is the resource's own
#   sha256, mode, owner, new_mode
umask 077
folder=${path%/*}/

fail() {
  echo "$1" >&2
  exit 1
}

# find_record goes by where the file really is, since /lib/a and /usr/lib/a can be one file.
find_record() {
  real=$(readlink -f "$folder") || real=${folder%/}
  key=$(printf %s "${real%/}/${path##*/}" | sha256sum)
  record=$records/${key%% *}
}

check_owner() {
  [ -n "$owner" ] || return 0
  case $owner in
  *:*) ;;
  *) if group=$(id -g "$owner" 2>/dev/null); then owner=$owner:$group; fi ;;
  esac
  probe=$(mktemp -d /run/pulumi-libvirt-native.XXXXXX)
  chown "$owner" "$probe" 2>/dev/null || unknown=yes
  rmdir "$probe"
  [ -z "${unknown-}" ] || fail "owner: the guest has no user or group $owner; make it first, and if cloud-init does, set waitFor.cloudInit"
}

make_folder() {
  [ ! -d "$1/" ] || return 0
  make_folder "${1%/*}"
  if mkdir -m 755 "$1" 2>/dev/null; then
    [ -z "$owner" ] || chown "$owner" "$1"
  else
    [ -d "$1" ] || mkdir "$1" # Another file may have needed it too; otherwise this says what is wrong.
  fi
}

digest() {
  sum=$(sha256sum <"$1")
  echo "${sum%% *}"
}

new_stage() {
  rm -rf "$stage"
  mkdir "$stage"
}

# The agent's own way of making a file would let everyone write to it.
stage() {
  [ ! -e "$path" ] || [ -f "$path" ] || fail "path: it is a directory or a device in the guest; give the path of a file"
  check_owner
  make_folder "${path%/*}"
  new_stage
  : >"$stage/new"
}

keep_original() {
  find_record
  [ ! -e "$record/token" ] || return 0
  rm -rf "$record"
  mkdir -p "$record"
  if [ -z "$imported" ] && { [ -e "$path" ] || [ -L "$path" ]; }; then
    cp -a "$path" "$record/original"
    [ -L "$path" ] || sync "$record/original"
    echo "kept $record/original"
  fi
}

commit() {
  [ "$(digest "$stage/new")" = "$sha256" ] || fail "the content did not arrive whole; check that the guest's disk has room"
  check_owner
  if [ -f "$path" ]; then
    : "${owner:=$(stat -Lc %u:%g "$path")}" "${mode:=$(stat -Lc %a "$path")}"
  fi
  [ -z "$owner" ] || chown "$owner" "$stage/new"
  chmod "${mode:-$new_mode}" "$stage/new"
  case ${mode:-$new_mode} in *[4567]) echo public ;; esac
  keep_original
  echo "$token" >"$record/token"
  sync "$stage/new" "$record/token" "$record"
  mv -f "$stage/new" "$path"
  rmdir "$stage"
  sync "$folder"
}

delete() {
  rm -rf "$stage"
  find_record
  holder=
  [ ! -e "$record/token" ] || read -r holder <"$record/token"
  [ "$holder" = "$token" ] || return 0
  if [ ! -d "$folder" ] || [ -d "$path" ]; then
    :
  elif [ -e "$record/original" ] || [ -L "$record/original" ]; then
    new_stage
    cp -a "$record/original" "$stage/new"
    [ -L "$stage/new" ] || sync "$stage/new"
    mv -f "$stage/new" "$path"
    rmdir "$stage"
  else
    rm -f "$path"
  fi
  rm -f "$record/token"
  rm -rf "$record"
}

case $action in
stage) stage ;;
commit) commit ;;
abandon) rm -rf "$stage" ;;
describe)
  if [ -L "$path" ]; then
    echo link "$(stat -c '%a %u %g %U %G' "$path")"
  elif [ -f "$path" ]; then
    echo "$(digest "$path")" "$(stat -c '%a %u %g %U %G' "$path")"
  fi
  ;;
delete) delete ;;
esac

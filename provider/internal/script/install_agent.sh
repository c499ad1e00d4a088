# shellcheck shell=sh
# Installs the guest agent if the image lacks it. A list of packages in the vendor data would give way to the user's own.
if command -v qemu-ga >/dev/null; then
  :
elif command -v apt-get >/dev/null; then
  apt-get update || : # One repository that is out of reach need not be the agent's.
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends qemu-guest-agent
elif command -v dnf >/dev/null; then
  dnf install -y qemu-guest-agent
elif command -v zypper >/dev/null; then
  zypper --non-interactive install qemu-guest-agent
elif command -v apk >/dev/null; then
  apk add --update-cache qemu-guest-agent
else
  pacman -Sy --noconfirm qemu-guest-agent
fi

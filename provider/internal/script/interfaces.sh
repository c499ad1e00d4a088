# shellcheck shell=sh
# Has the guest use DHCP on every NIC that cloud-init has not configured, which is all but the first. Their routes rank
# below the first one's.
#
# cloud-init's own network config would have to name each NIC, so adding one would take a new seed and a restart.
if [ -d /run/systemd/system ] && systemctl -q is-active systemd-networkd; then
  config=/etc/systemd/network/zz-other-interfaces.network
  [ ! -e $config ] || exit 0
  mkdir -p ${config%/*}
  printf '%s\n' '[Match]' Type=ether 'Path=pci-* platform-*' '[Link]' RequiredForOnline=no '[Network]' DHCP=yes \
    '[DHCPv4]' ClientIdentifier=mac RouteMetric=2000 UseHostname=no '[IPv6AcceptRA]' RouteMetric=2000 >$config
  chmod 644 $config
  systemd-run --no-block --quiet networkctl reload # It needs D-Bus, which starts later.
elif nmcli general status >/dev/null 2>&1; then
  nmcli connection show other-interfaces >/dev/null 2>&1 ||
    nmcli connection add type ethernet con-name other-interfaces connection.multi-connect multiple \
      connection.autoconnect-priority -900 ipv4.route-metric 2000 ipv6.route-metric 2000
elif [ -e /etc/network/interfaces ]; then
  for device in /sys/class/net/*/device; do
    nic=${device%/device}
    nic=${nic##*/}
    if [ -e "$device" ] && ! grep -rq "^iface $nic " /etc/network/interfaces*; then
      printf '\nauto %s\niface %s inet dhcp\n    metric 2000\n' "$nic" "$nic" >>/etc/network/interfaces
      ifup "$nic" >/dev/null 2>&1 &
    fi
  done
fi

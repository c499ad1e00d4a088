package inputs

var (
	withRange = props{"dhcp.ranges": list{props{"start": "{net}.10", "end": "{net}.20"}}}
	withHost  = props{"dns.hosts": list{props{"ip": "{net}.5", "hostnames": list{"db"}}}}
	withSRV   = props{"dns.srvs": list{props{"service": "ldap", "protocol": "tcp", "target": "db", "port": 389}}}
	withTXT   = props{"dns.txts": list{props{"name": "note", "value": "old"}}}
	withRoute = props{"routes": list{props{"cidr": "{net}.128/26", "gateway": "{net}.2"}}}
)

var _ = walkInputs("Network", inputTable{
	// An isolated network has the fewest firewall rules, which are most of the cost of starting one.
	base: props{"mode": "isolated", "addresses": list{"{net}.0/25"}},
	look: virshSays("net-dumpxml ID; net-info ID"),
	cases: []inputCase{
		vary("name", nil, "{name}").replaces("<name>{name}</name>"),
		vary("mode", "isolated", "open").shows("<forward mode='open'/>"),
		vary("addresses[0]", "{net}.0/25", "{net}.128/25").shows("address='{net}.129'"),
		vary("bridge", nil, "{name}").shows("<bridge name='{name}'"),
		vary("domain", nil, "lab.test").shows("<domain name='lab.test'"),
		vary("mtu", nil, 1400).shows("<mtu size='1400'/>"),
		vary("stp", nil, true).shows("stp='on'"),
		vary("autostart", nil, false).shows("Autostart: no"),
		vary("dnsmasqOptions", nil, list{"cache-size=7"}).shows("value='cache-size=7'"),
		vary("dhcp.enabled", false, true).shows("<range "),
		vary("dhcp.pingCheck", true, false).shows("no-ping"),
		vary("dhcp.bootFile", nil, "pxelinux.0").shows("<bootp file='pxelinux.0'/>"),
		vary("dhcp.ranges[0].start", "{net}.10", "{net}.11").with(withRange).shows("start='{net}.11'"),
		vary("dhcp.ranges[0].end", "{net}.20", "{net}.21").with(withRange).shows("end='{net}.21'"),
		vary("dns.enabled", nil, false).shows("<dns enable='no'"),
		vary("dns.localOnly", nil, true).with(props{"domain": "lab.test"}).shows("localOnly='yes'"),
		vary("dns.forwarders[0].address", "{net}.2", "{net}.3").shows("addr='{net}.3'"),
		vary("dns.forwarders[0].domain", "a.test", "b.test").shows("<forwarder domain='b.test'"),
		vary("dns.hosts[0].ip", "{net}.5", "{net}.6").with(withHost).shows("<host ip='{net}.6'>"),
		vary("dns.hosts[0].hostnames", list{"db"}, list{"db", "sql"}).with(withHost).shows("<hostname>sql</hostname>"),
		vary("dns.srvs[0].service", "ldap", "sip").with(withSRV).shows("service='sip'"),
		vary("dns.srvs[0].protocol", "tcp", "udp").with(withSRV).shows("protocol='udp'"),
		vary("dns.srvs[0].domain", nil, "lab.test").with(withSRV).shows("domain='lab.test'"),
		vary("dns.srvs[0].target", "db", "sql").with(withSRV).shows("target='sql'"),
		vary("dns.srvs[0].port", 389, 636).with(withSRV).shows("port='636'"),
		vary("dns.srvs[0].priority", nil, 5).with(withSRV).shows("priority='5'"),
		vary("dns.srvs[0].weight", nil, 7).with(withSRV).shows("weight='7'"),
		vary("dns.txts[0].name", "note", "memo").with(withTXT).shows("<txt name='memo'"),
		vary("dns.txts[0].value", "old", "new").with(withTXT).shows("value='new'"),
		vary("routes[0].cidr", "{net}.128/26", "{net}.192/26").with(withRoute).shows("address='{net}.192'"),
		vary("routes[0].gateway", "{net}.2", "{net}.3").with(withRoute).shows("gateway='{net}.3'"),
		vary("routes[0].metric", nil, 9).with(withRoute).shows("metric='9'"),
		namesItsHost(),
	},
})

var _ = walkInputs("DhcpReservation", inputTable{
	base: props{"network": "${net.name}"},
	look: networkSays("net"),
	cases: []inputCase{
		vary("network", "${net.name}", "${net2.name}").with(props{"ip": "{site}.20", "mac": "52:54:00:bb:00:20"}).
			and(props{"ip": "{site2}.20"}).in(networkSays("net2")).replaces("52:54:00:bb:00:20"),
		vary("ip", "{site}.21", "{site}.22").with(props{"mac": "52:54:00:bb:00:21"}).replaces("ip='{site}.22'"),
		vary("mac", "52:54:00:bb:00:23", "52:54:00:bb:00:24").with(props{"ip": "{site}.23"}).shows("52:54:00:bb:00:24"),
		vary("hostname", nil, "leased").with(props{"ip": "{site}.25", "mac": "52:54:00:bb:00:25"}).shows("name='leased'"),
		namesItsHost().with(props{"ip": "{site}.29", "mac": "52:54:00:bb:00:29"}).in(entryWith(".29")),
	},
})

var _ = walkInputs("DnsRecord", inputTable{
	base: props{"network": "${net.name}"},
	look: networkSays("net"),
	cases: []inputCase{
		vary("network", "${net.name}", "${net2.name}").with(props{"ip": "{site}.30", "hostnames": list{"moved"}}).
			in(networkSays("net2")).replaces("<hostname>moved</hostname>"),
		vary("ip", "{site}.31", "{site}.32").with(props{"hostnames": list{"renumbered"}}).replaces("<host ip='{site}.32'>"),
		vary("hostnames", list{"one"}, list{"one", "two"}).with(props{"ip": "{site}.33"}).shows("<hostname>two</hostname>"),
		namesItsHost().with(props{"ip": "{site}.39", "hostnames": list{"hosted"}}).in(entryWith(".39")),
	},
})

package inputs

import "github.com/libvirt-native/pulumi-libvirt-native/tests/harness"

var _ = walkInputs("NetworkFilter", inputTable{
	site: func(s *harness.Stack) {
		s.Set("inner-filter", "NetworkFilter", props{})
		s.Set("inner-filter2", "NetworkFilter", props{})
	},
	base: props{"rules": list{props{"action": "drop", "direction": "in", "protocol": "tcp"}}},
	look: virshSays("nwfilter-dumpxml ID"),
	cases: []inputCase{
		vary("name", nil, "{name}").replaces("<filter name='{name}'"),
		vary("chain", nil, "ipv4-web").shows("chain='ipv4-web' priority='-700'"),
		vary("priority", nil, -5).with(props{"chain": "ipv4"}).shows("priority='-5'"),
		vary("filters[0].name", "${inner-filter.name}", "${inner-filter2.name}").shows("<filterref filter='${inner-filter2.name}'/>"),
		vary("filters[0].parameters", nil, props{"PORT": list{"81", "80"}}).with(props{"filters[0].name": "${inner-filter.name}"}).
			shows("<parameter name='PORT' value='81'/> <parameter name='PORT' value='80'/>"),
		vary("rules[0].action", "drop", "accept").shows("action='accept'"),
		vary("rules[0].direction", "in", "inout").shows("direction='inout'"),
		vary("rules[0].priority", nil, 0).shows("priority='0'"),
		vary("rules[0].protocol", "tcp", "udp-ipv6").shows("<udp-ipv6/>"),
		vary("rules[0].source", nil, "10.0.0.0/8").shows("srcipaddr='10.0.0.0' srcipmask='8'"),
		vary("rules[0].destination", nil, "$IP").shows("dstipaddr='$IP'"),
		vary("rules[0].sourcePort", nil, "1-1023").shows("srcportstart='1' srcportend='1023'"),
		vary("rules[0].destinationPort", nil, "22").shows("dstportstart='22'"),
		vary("rules[0].sourceMac", nil, "52:54:00:AA:00:01").shows("srcmacaddr='52:54:00:aa:00:01'"),
		vary("rules[0].destinationMac", nil, "ff:ff:ff:ff:ff:ff").with(props{"rules[0].protocol": "mac"}).shows("dstmacaddr='ff:ff:"),
		vary("rules[0].states", nil, list{"related", "NEW"}).shows("state='NEW,RELATED'"),
		vary("rules[0].negate", nil, true).with(props{"rules[0].source": "10.0.0.1"}).shows("match='no'"),
		vary("rules[0].stateless", nil, true).shows("statematch='false'"),
		vary("rules[0].comment", nil, "a <b>").shows("comment='a &lt;b&gt;'"),
		vary("rules[0].attributes", nil, props{"type": "8"}).with(props{"rules[0].protocol": "icmp"}).shows("<icmp type='8'/>"),
		namesItsHost(),
	},
})

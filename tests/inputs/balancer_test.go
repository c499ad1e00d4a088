package inputs

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
)

// haproxyOn looks at HAProxy's configuration in a guest, on one line. It is empty in a guest without a balancer.
func haproxyOn(guest string) lookAt {
	return func(s *harness.Stack, _ apitype.ResourceV3) string {
		config := s.Lab.Shell(s.T, s.ID(guest), "[ ! -e /etc/pulumi-lb ] || cat /etc/pulumi-lb/haproxy.cfg")
		return runOfSpace.ReplaceAllString(config+" ", " ")
	}
}

// serverLine looks at a member's own line of the configuration.
func serverLine(s *harness.Stack, member apitype.ResourceV3) string {
	return s.Lab.Shell(s.T, s.ID("front"), "grep 'server .*:"+member.URN.Name()+" ' /etc/pulumi-lb/haproxy.cfg")
}

// balancerModel looks at the metadata of "front", for the names that HAProxy is not told.
func balancerModel(s *harness.Stack, _ apitype.ResourceV3) string {
	return s.Lab.SavedDomain(s.T, s.ID("front")).Metadata.XML
}

// declarePool declares a pool that has the same name in the program and in its balancer.
func declarePool(s *harness.Stack, name, balancer, protocol string) {
	s.Set(name, "lb:Pool", props{"name": name, "loadBalancerId": "${" + balancer + ".id}", "protocol": protocol})
}

func declareSharedPools(s *harness.Stack) {
	declarePool(s, "tcp-pool", "lb", "tcp")
	declarePool(s, "tcp-pool2", "lb", "tcp")
	declarePool(s, "http-pool", "lb", "http")
	declarePool(s, "back-pool", "lb2", "tcp")
}

var _ = walkInputs("lb:LoadBalancer", inputTable{
	needs: freeGuests,
	base:  props{"domainId": "${front.id}"},
	look:  balancerModel,
	cases: []inputCase{
		vary("name", nil, "{name}").on("lb").needing(balancers).shows(`label="{name}"`),
		vary("domainId", "${front.id}", "${back.id}").in(haproxyOn("back")).replaces("stats socket /run/pulumi-lb/admin.sock"),
	},
})

var _ = walkInputs("lb:Pool", inputTable{
	needs: balancers,
	base:  props{"name": "{case}", "loadBalancerId": "${lb.id}", "protocol": "tcp"},
	look:  haproxyOn("front"),
	cases: []inputCase{
		vary("name", "{case}", "{name}").replaces("backend pool:{name} "),
		vary("loadBalancerId", "${lb.id}", "${lb2.id}").in(haproxyOn("back")).replaces("backend pool:{case} "),
		vary("protocol", "tcp", "http").replaces("backend pool:{case} mode http "),
		vary("algorithm", nil, "leastConnections").shows("backend pool:{case} mode tcp balance leastconn "),
	},
})

var _ = walkInputs("lb:Listener", inputTable{
	needs: balancers,
	site:  declareSharedPools,
	base:  props{"name": "{case}", "loadBalancerId": "${lb.id}", "protocol": "tcp", "defaultPoolId": "${tcp-pool.id}"},
	look:  haproxyOn("front"),
	cases: []inputCase{
		vary("name", "{case}", "{name}").with(props{"port": 8001}).replaces("frontend listener:{name} "),
		vary("loadBalancerId", "${lb.id}", "${lb2.id}").with(props{"port": 8002}).and(props{"defaultPoolId": "${back-pool.id}"}).
			in(haproxyOn("back")).replaces("frontend listener:{case} "),
		vary("protocol", "tcp", "http").with(props{"port": 8003}).and(props{"defaultPoolId": "${http-pool.id}"}).
			shows("frontend listener:{case} mode http "),
		vary("port", 8004, 8005).shows("frontend listener:{case} mode tcp bind 0.0.0.0:8005 "),
		vary("defaultPoolId", "${tcp-pool.id}", "${tcp-pool2.id}").with(props{"port": 8006}).shows("default_backend pool:tcp-pool2 "),
	},
})

var _ = walkInputs("lb:Member", inputTable{
	needs: balancers,
	site:  declareSharedPools,
	// The guest's own web server is the member.
	base: props{"name": "{case}", "poolId": "${tcp-pool.id}", "address": "127.0.0.1", "port": 80},
	look: serverLine,
	cases: []inputCase{
		vary("name", "{case}", "{name}").in(haproxyOn("front")).replaces("server tcp-pool:{name} "),
		vary("poolId", "${tcp-pool.id}", "${tcp-pool2.id}").replaces("server tcp-pool2:{case} "),
		vary("address", "127.0.0.1", "127.0.0.2").replaces(" 127.0.0.2:80 "),
		vary("port", 80, 81).replaces(" 127.0.0.1:81 "),
		vary("weight", nil, 7).shows(" weight 7"),
		vary("waitForHealthy", nil, true).shows(" check"),
		vary("drainTimeout", nil, "30s").inert(),
	},
})

var _ = walkInputs("lb:Monitor", inputTable{
	needs: balancers,
	site:  declareSharedPools,
	// A pool has one monitor.
	each: func(s *harness.Stack, name string) { declarePool(s, name+"-pool", "lb", "http") },
	base: props{"poolId": "${{case}-pool.id}", "type": "http"},
	look: haproxyOn("front"),
	cases: []inputCase{
		vary("name", nil, "{name}").in(balancerModel).replaces(`pool="{case}-pool" name="{name}"`),
		vary("poolId", "${{case}-pool.id}", "${http-pool.id}").replaces("backend pool:http-pool mode http balance roundrobin option httpchk "),
		vary("type", "tcp", "http").shows("backend pool:{case}-pool mode http balance roundrobin option httpchk "),
		vary("path", nil, "/healthz").shows("option httpchk GET '/healthz' "),
		vary("interval", nil, "4100ms").shows("default-server inter 4100ms "),
		vary("timeout", nil, "4200ms").shows("timeout check 4200ms "),
		vary("retries", nil, 9).shows(" fall 9 "),
	},
})

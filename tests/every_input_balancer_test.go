package tests

// A balancer needs a running guest, so its inputs are walked on that test's guests.

func balancerCases(inputs ...string) inputTable {
	var table inputTable
	for _, input := range inputs {
		table.cases = append(table.cases, vary(input, nil, nil).provenBy(TestLoadBalancer))
	}
	return table
}

var (
	_ = walkInputs("lb:LoadBalancer", balancerCases("name", "domainId"))
	_ = walkInputs("lb:Pool", balancerCases("name", "loadBalancerId", "protocol", "algorithm"))
	_ = walkInputs("lb:Listener", balancerCases("name", "loadBalancerId", "protocol", "port", "defaultPoolId"))
	_ = walkInputs("lb:Member", balancerCases("name", "poolId", "address", "port", "weight", "waitForHealthy", "drainTimeout"))
	_ = walkInputs("lb:Monitor", balancerCases("name", "poolId", "type", "path", "interval", "timeout", "retries"))
)

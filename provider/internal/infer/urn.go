package infer

import "context"

// URNFrom returns the URN of the resource that a request is about. It is empty in a function.
func URNFrom(ctx context.Context) string { return string(GetLogger(ctx).urn) }

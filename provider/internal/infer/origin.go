package infer

import "context"

// Origin says where a request comes from.
type Origin struct {
	// URN is that of the request's resource, if it has one.
	URN string
	// Engine is the engine's address, which all providers of one run share. An old engine sends none.
	Engine string
}

type originKey struct{}

// GetOrigin returns the request's origin. Outside a request it is empty.
func GetOrigin(ctx context.Context) Origin {
	origin, _ := ctx.Value(originKey{}).(Origin)
	return origin
}

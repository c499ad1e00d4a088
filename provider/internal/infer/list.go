package infer

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strconv"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
)

// Listed is one result of List.
type Listed struct {
	// ID is what `pulumi import` takes.
	ID   string
	Name string
}

// Listable adds the protocol's List call to a resource. list returns all that match a query, always in the same order.
func Listable[Q any](resource InferredResource, list func(context.Context, Q) ([]Listed, error)) InferredResource {
	resource.Query = reflect.TypeFor[Q]()
	resource.list = func(ctx context.Context, req *pulumirpc.ListRequest) ([]*pulumirpc.ListResponse, error) {
		query, err := decodeInputs[Q](ctx, req.Query)
		query.validate()
		if err = errors.Join(err, failuresError(query.failures)); err != nil {
			return nil, err
		}
		if len(query.unknown) > 0 {
			return []*pulumirpc.ListResponse{{Response: &pulumirpc.ListResponse_Computed_{Computed: &pulumirpc.ListResponse_Computed{}}}}, nil
		}
		all, err := list(ctx, query.value)
		if err != nil {
			return nil, err
		}
		return pageOf(all, req)
	}
	return resource
}

// pageOf returns the results that a request asks for, and a continuation if more follow. Its token is an offset.
func pageOf(all []Listed, req *pulumirpc.ListRequest) (page []*pulumirpc.ListResponse, _ error) {
	var first uint64
	if req.ContinuationToken != "" {
		var err error
		if first, err = strconv.ParseUint(req.ContinuationToken, 10, 31); err != nil {
			return nil, fmt.Errorf("%q is no continuation token of this provider; list again without one", req.ContinuationToken)
		}
	}
	if req.Limit > 0 {
		all = all[:min(int64(len(all)), req.Limit)]
	}
	for i := int(first); i < len(all); i++ {
		if req.PageSize > 0 && int64(len(page)) == req.PageSize {
			next := &pulumirpc.ListResponse_Continuation{ContinuationToken: strconv.Itoa(i)}
			return append(page, &pulumirpc.ListResponse{Response: &pulumirpc.ListResponse_Continuation_{Continuation: next}}), nil
		}
		result := &pulumirpc.ListResponse_Result{Id: all[i].ID, Name: all[i].Name}
		page = append(page, &pulumirpc.ListResponse{Response: &pulumirpc.ListResponse_Result_{Result: result}})
	}
	return page, nil
}

// List sends one page of a resource's existing objects.
func (s *Server) List(req *pulumirpc.ListRequest, stream grpc.ServerStreamingServer[pulumirpc.ListResponse]) error {
	page, err := serve(stream.Context(), s, "", 0, func(ctx context.Context) ([]*pulumirpc.ListResponse, error) {
		for _, r := range s.provider.Resources {
			if s.provider.Name+":"+r.Token == req.Token && r.list != nil {
				return r.list(ctx, req)
			}
		}
		return nil, fmt.Errorf("%s cannot be listed; the schema has listInputs for each resource that can", req.Token)
	})
	for i := 0; i < len(page) && err == nil; i++ {
		err = stream.Send(page[i])
	}
	return err
}

package infer

import (
	"testing"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPagesCoverTheListUpToItsLimit(t *testing.T) {
	all := []Listed{{ID: "a"}, {ID: "b"}, {ID: "c"}, {ID: "d"}}
	for _, c := range []struct {
		limit, pageSize int64
		want            string
	}{
		{want: "abcd"},
		{limit: 9, want: "abcd"},
		{limit: 3, want: "abc"},
		{pageSize: 2, want: "ab|cd"},
		{pageSize: 3, want: "abc|d"},
		{limit: 3, pageSize: 2, want: "ab|c"},
		{limit: -1, pageSize: -1, want: "abcd"},
	} {
		got, request := "", &pulumirpc.ListRequest{Limit: c.limit, PageSize: c.pageSize}
		for more := true; more; {
			page, err := pageOf(all, request)
			require.NoError(t, err)
			for _, response := range page {
				got += response.GetResult().GetId()
				request.ContinuationToken = response.GetContinuation().GetContinuationToken()
			}
			more = request.ContinuationToken != ""
			if more {
				got += "|"
			}
		}
		assert.Equal(t, c.want, got)
	}
	_, err := pageOf(all, &pulumirpc.ListRequest{ContinuationToken: "-1"})
	assert.ErrorContains(t, err, "no continuation token")
}

package infer

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/propertyrpc"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

func randomToy(r *rand.Rand) toyState {
	text := func() string { return []string{"a", "a.b", `"quoted"`, "[0]", "é\n", "true"}[r.IntN(6)] }
	state := toyState{Bytes: r.Uint64N(1 << 53), Owed: r.IntN(2) == 0}
	state.ToyArgs = ToyArgs{Name: text(), Color: []color{"red", "darkBlue"}[r.IntN(2)], Size: r.IntN(5) - 2}
	if r.IntN(2) == 0 {
		state.Wound, state.Motor = new(r.IntN(2) == 0), &part{Label: text(), Count: r.IntN(3)}
		state.Parts, state.Tags = []part{}, map[string]string{}
		for range r.IntN(4) {
			state.Parts, state.Tags[text()] = append(state.Parts, part{Label: text(), Count: r.IntN(3)}), text()
		}
	}
	return state
}

func TestCodecRoundTrip(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		state := randomToy(r)
		plain := decode[toyState](encoder{}.encode(state))
		require.Equal(t, decoded[toyState]{value: state}, plain, "seed %d", seed)

		var marks encoder
		field.Walk(state, func(path string, v reflect.Value) {
			if path == "" || v.IsZero() || marks.unknown.Touches(path) || marks.secret.Touches(path) {
				return
			}
			switch r.IntN(6) {
			case 0:
				marks.unknown = append(marks.unknown, path)
			case 1:
				marks.secret = append(marks.secret, path)
			}
		})
		sent := propertyrpc.Marshal(marks.encode(state))
		got, err := decodeMessage[toyState](t.Context(), sent)
		require.NoError(t, err)
		require.Empty(t, got.failures, "seed %d", seed)
		require.ElementsMatch(t, marks.unknown, got.unknown, "seed %d", seed)
		require.ElementsMatch(t, marks.secret, got.secret, "seed %d", seed)
		again := propertyrpc.Marshal(encoder{unknown: got.unknown, secret: got.secret}.encode(got.value))
		require.Equal(t, sent.AsMap(), again.AsMap(), "seed %d", seed)
	}
}

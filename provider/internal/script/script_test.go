package script

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAShellReadsQuotedTextAsItIs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"'", `"`, `\`, "$", "`", "(", ")", " ", "\n", "\r", "*", "é", "a", ";", "#", "!", "-n"}
	var text strings.Builder
	var want []string
	for range 500 {
		chosen := make([]string, random.IntN(8))
		for i := range chosen {
			chosen[i] = pieces[random.IntN(len(pieces))]
		}
		word := strings.Join(chosen, "")
		want = append(want, word)
		text.WriteString(`printf '%s\0' ` + Quote(word) + "\n")
	}
	printed, err := exec.CommandContext(t.Context(), "sh", "-c", text.String()).Output()
	require.NoError(t, err)
	assert.Equal(t, append(want, ""), strings.Split(string(printed), "\x00"))
}

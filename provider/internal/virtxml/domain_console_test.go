package virtxml

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestConsoleLogOfADefinition(t *testing.T) {
	for devices, want := range map[string]struct{ log, dropped string }{
		`<serial type='pty'/>`: {},
		`<serial type='pty'><log file='/logs/web-serial0.log'/></serial>`:      {log: "/logs/web-serial0.log", dropped: "/logs/web-serial0.log"},
		`<serial type='pty'><log file='/srv/own.log'/></serial>`:               {log: "/srv/own.log", dropped: ""},
		`<serial type='file'><source path='/srv/out'/></serial>`:               {log: "/srv/out", dropped: ""},
		`<serial type='pty'/><console type='pty'><log file='/hvc'/></console>`: {log: "/hvc", dropped: ""},
	} {
		def, err := ParseDomain("<domain><name>web</name><devices>" + devices + "</devices></domain>")
		require.NoError(t, err)
		assert.Equal(t, want.log, ConsoleLog(def), devices)
		assert.Equal(t, want.dropped, DropDefaultConsoleLog(def, "/logs"), devices)
	}
}

func TestDefaultConsoleLog(t *testing.T) {
	assert.Nil(t, defaultConsoleLog("", "web", "id"))
	assert.Equal(t, "/logs/id-serial0.log", defaultConsoleLog("/logs", strings.Repeat("n", 245), "id").File)
}

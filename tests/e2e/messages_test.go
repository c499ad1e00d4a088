package e2e

import (
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// canary is in every secret of these tests, and so must be in nothing that the CLI prints.
const canary = "canary"

func assertNoSecretAndShort(t *testing.T, r *harness.Result) {
	t.Helper()
	assert.NotContains(t, strings.ToLower(r.Text+strings.Join(r.Statuses, "\n")), canary)
	for _, message := range slices.Concat(r.Errors, r.Warnings) {
		assert.Less(t, len(message), 2400, "%.200s", message)
	}
}

// closedAddress returns a loopback address that has just stopped listening.
func closedAddress() string {
	server := httptest.NewServer(nil)
	server.Close()
	return server.Listener.Addr().String()
}

func TestRefusedInputsShowTheCauseButNotTheContent(t *testing.T) {
	t.Parallel()
	const config = "#cloud-config\npassword: canary1\nusers:\n"
	s := harness.NewStack(t)
	for _, c := range []struct {
		kind   string
		inputs props
		want   string
	}{
		{kind: "CloudInitDisk", inputs: props{"userData": config + "\t- a\n"}, want: "property userData (value not shown): is not valid YAML " +
			"(found character that cannot start any token); correct it near line 4"},
		{
			kind: "CloudInitDisk", inputs: props{"vendorData": config + strings.Repeat("  - one more user\n", 1<<16) + "a: b: c"},
			want: "line 65540",
		},
		{
			kind: "CloudInitDisk", inputs: props{"networkConfig": harness.Secret("version: *canary2")},
			want: "names no anchor); correct it near line 1",
		},
		{kind: "CloudInitDisk", inputs: props{"metaData": strings.Repeat("[", 200000)}, want: "limit of 10000 levels"},
		{kind: "IgnitionDisk", inputs: props{"content": `{"canary3": }`}, want: "is not valid JSON; correct line 1"},
		{kind: "Domain", inputs: props{"extraXml": strings.Repeat("<a>", 100000)}, want: "limit of 256 levels"},
		{kind: "Domain", inputs: props{"extraXml": harness.Secret("<vcpu>canaryfour</vcpu>")}, want: "parsing [secret]: invalid syntax"},
		{kind: "Domain", inputs: props{"extraXml": harness.Secret("<a>&canary5;</a>")}, want: "invalid character entity [secret]"},
		{kind: "Domain", inputs: props{"extraXml": harness.Secret("<canary6/>")}, want: "has domain/[secret], which would be dropped"},
		{kind: "Domain", inputs: props{"tags": harness.Secret(props{"canary7": "\x01"})}, want: "property tags.[secret] "},
		{kind: "Domain", inputs: props{"type": strings.Repeat("long ", 100000)}, want: "use one of: kvm, qemu"},
		{kind: "Volume", inputs: props{"source": "https://me:canary8/x@localhost/a?sig=canary9"}, want: "is not a valid URL"},
		{kind: "VirtualMachine", inputs: props{
			"image": harness.Secret("canary://me:canary1@localhost/a"), "user": harness.Secret("canary 2"), "memory": harness.Secret("CANARY3"),
		}, want: "user: [secret] is not a user name"},
	} {
		s.Set("bad", c.kind, c.inputs)
		assertNoSecretAndShort(t, s.PreviewFails(c.want))
	}
}

func TestFailedOperationsShowNoPartOfASecret(t *testing.T) {
	t.Parallel()
	s, closed, other := harness.NewStack(t), closedAddress(), closedAddress()
	pool, _ := harness.HandMadePool(t, s)
	s.Set("marked", "Volume", props{"pool": pool, "source": harness.Secret("http://me:canary1@" + closed + "/canary%202/é.img?sig=canary3")})
	s.Set("unmarked", "Volume", props{"pool": pool, "source": "http://me:canary4@" + other + "/shown.img?sig=canary5"})
	s.Set("mistyped", "Volume", props{"pool": pool, "source": "http:/me:canary6@localhost/a.img?sig=canary7"})
	s.Set("vm", "Domain", props{"running": false, "extraXml": harness.Secret("<on_crash>canaryeight</on_crash>")})
	s.Set("far", "Provider", props{"uri": harness.Secret("qemu+unix:///system?socket=" + s.Dir + "/canary%209")})
	s.Set("pool", "Pool", props{"path": lab.PoolPath()}, harness.WithProvider("far"))

	failed := s.UpFails("download http://[secret]: dial tcp: connect: connection refused", optup.ContinueOnError())
	harness.AssertErrors(t, failed,
		"download http://"+other+"/shown.img: ", "a path is read on the machine", "cannot reach libvirt at [secret]")
	assertNoSecretAndShort(t, failed)
	assert.NotContains(t, failed.Text, closed)
}

package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// twoGuests are the small guest as the Domain "vm", and as the VirtualMachine "node" with an agent.
type twoGuests struct{ *harness.Stack }

const (
	aliceKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA alice"
	bobKey   = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBB bob"
	// oddText would do harm if a shell read it.
	oddText = "it's $(touch pwned) `touch pwned` \"é\" \\n *"
)

// TestInsideGuests has a lab of its own, so that it can read all that libvirtd has logged.
func TestInsideGuests(t *testing.T) {
	t.Parallel()
	g := twoGuests{Stack: harness.NewStackOn(t, lab.Start(t))}
	g.ReserveGuests(2)
	g.DeclareSite()
	g.DeclareGuest("vm", props{"interfaces": nil})
	g.Set("node", "VirtualMachine", props{
		"baseVolumeId": "${base.id}", "pool": "${pool.name}", "network": "${net.name}", "memory": "256MiB", "agent": true,
		"sshKeys": list{aliceKey}, "dataDisks": list{props{"name": "data", "size": "64MiB", "mount": "/srv/my data"}},
	})
	harness.RunStages(t, g.Stack, g, []harness.Stage[twoGuests]{
		{Name: "a secret goes from a command to a file", Run: twoGuests.passesASecret}, // first, while the agents are awaited
		{Name: "files", Run: twoGuests.writesFiles},
		{Name: "commands", Run: twoGuests.runsCommands},
		{Name: "failures", Run: twoGuests.reportsFailures},
		{Name: "keys", Run: twoGuests.setsKeys},
		{Name: "data disks", Run: twoGuests.changesDataDisks},
		{Name: "a machine that is off", Run: twoGuests.postponesChanges},
		{Name: "a machine turns into its parts", Run: twoGuests.turnsIntoParts},
		{Name: "an agent that forbids, and a VM that is off or gone", Run: twoGuests.doesWithoutTheGuest},
	})
}

// in declares a resource of the module guest in "vm".
func (g twoGuests) in(name, kind string, inputs props, options ...harness.Option) {
	inputs["domainId"] = "${vm.id}"
	g.Set(name, "guest:"+kind, inputs, options...)
}

func (g twoGuests) says(t *testing.T, name, command string) string {
	t.Helper()
	return g.Lab.Shell(t, g.ID(name), command)
}

func (g twoGuests) passesASecret(t *testing.T) {
	const salt = "pepper-7f3a9c"
	g.in("token", "Command", props{
		"create":      harness.Secret("ps >/tmp/ps # " + salt + "\necho \"$SALT$(cat)$(head -c 12 /dev/urandom | base64)\" | tee /tmp/token"),
		"environment": props{"SALT": harness.Secret(salt)}, "stdin": harness.Secret(salt),
	})
	g.Set("copy", "guest:File", props{"domainId": "${node.domainId}", "path": "/etc/join/token", "content": "${token.stdout}"})
	text := g.Preview().Text + g.Up().Text

	token := g.says(t, "vm", "cat /tmp/token")
	require.Len(t, token, 2*len(salt)+16)
	assert.Equal(t, token+"\n600", g.says(t, "node", "cat /etc/join/token; echo; stat -c %a /etc/join/token"))
	assert.True(t, g.IsSecret("copy", "sha256"))
	processes := g.says(t, "vm", "cat /tmp/ps; ls -R /run")
	require.Contains(t, processes, "qemu-ga")
	logs := g.Lab.Exec(t, "sh", "-c", `cat "$0" /var/log/libvirt/qemu/*.log`, filepath.Join(g.Lab.Dir, "daemon.log"))
	require.Contains(t, logs, "custom-ga-command")
	for place, seen := range map[string]string{"state": g.StateFile(), "output": text, "log": logs, "process list": processes} {
		assert.False(t, strings.Contains(seen, salt) || strings.Contains(seen, token[2*len(salt):]), "the %s has the secret", place)
	}
	assert.Empty(t, g.says(t, "vm", "ls /run/pulumi-libvirt-native"), "the command's files are gone")
	g.Remove("token", "copy")
}

func (g twoGuests) writesFiles(t *testing.T) {
	odd := "/opt/a b/" + oddText
	g.says(t, "vm", "echo theirs >/etc/motd; chmod 640 /etc/motd; echo by hand >/etc/imported; ln -s /etc /link")
	g.in("odd", "File", props{"path": odd, "content": oddText + "\r\n", "mode": "0750", "owner": "cloud"})
	g.in("empty", "File", props{"path": "/etc/empty", "content": ""})
	g.in("motd", "File", props{"path": "/etc/motd", "content": "ours"})
	g.in("linked", "File", props{"path": "/link/linked", "content": harness.Secret("hush-now"), "mode": "04755"})
	harness.AssertWarns(t, g.Up(), "/etc/motd was there already")
	assert.Equal(t, fmt.Sprintf("%x  -\n750 cloud:cloud", sha256.Sum256([]byte(oddText+"\r\n"))),
		g.says(t, "vm", `cd "/opt/a b"; cat * | sha256sum; stat -c '%a %U:%G' *; [ ! -e /pwned ]`))
	assert.Equal(t, "644 0\n640 4", g.says(t, "vm", "stat -c '%a %s' /etc/empty /etc/motd"))

	g.says(t, "vm", `echo edited >/etc/motd; chown 0 /opt/a*/*; rm /etc/empty`)
	assert.Equal(t, map[string]string{"motd": "update", "odd": "update", "empty": "delete"}, g.Refresh().Changes())
	assert.NotContains(t, g.StateFile(), "edited")
	g.Up()
	assert.Equal(t, "ours cloud", g.says(t, "vm", "echo $(cat /etc/motd /etc/empty) $(stat -c %U /opt/a*/*)"))

	// Under another name, the old resource is deleted after the new one has written the file.
	g.Import(harness.Existing{Name: "imported", Kind: "guest:File", ID: g.Output("vm", "name") + "/etc/imported"})
	g.Patch("imported", props{"content": "declared"})
	g.in("renamed", "File", g.Declared("motd"))
	g.Remove("motd")
	g.Patch("linked", props{"path": "/etc/linked", "mode": nil})
	harness.AssertWarns(t, g.Up(), "lets every user in the guest read")
	assert.Equal(t, "oursdeclared4755", g.says(t, "vm", "cat /etc/motd /etc/imported; stat -c %a /etc/linked"))

	g.Remove("linked", "odd", "empty", "renamed", "imported")
	g.Up()
	assert.Equal(t, "theirs",
		g.says(t, "vm", "cat /etc/motd; ls -A /opt/a*; ls /etc | grep -E 'empty|imported|linked'; ls /var/lib/*/files"))
}

func (g twoGuests) runsCommands(t *testing.T) {
	g.in("cmd", "Command", props{
		"create": "\uFEFFecho create >>log\r\nprintf '%s|' \"$ODD\" \"$(cat)\"; pwd; echo note >&2; sleep 600 &\r\n",
		"update": `echo "update $PULUMI_COMMAND_STDERR" >>log; echo second`, "delete": `echo "delete $PULUMI_COMMAND_STDOUT" >>log`,
		"dir": "/tmp", "environment": props{"ODD": oddText}, "stdin": oddText, "triggers": list{1, props{"a": list{true}}},
	})
	g.in("reopens", "Command", props{"create": "echo one; echo two >/proc/self/fd/1; su cloud -c 'echo three >/proc/self/fd/1'"})
	g.in("awk", "Command", props{"interpreter": list{"awk"}, "create": "BEGIN { print 6 * 7 }"})
	// The agent is restarted meanwhile, as by a package upgrade.
	g.in("upgrade", "Command", props{"create": "echo once >>/tmp/upgrade; killall -KILL qemu-ga; sleep 2; echo survived"},
		harness.DependsOn("cmd"))
	g.Up()
	assert.Equal(t, oddText+"|"+oddText+"|/tmp", g.Output("cmd", "stdout"))
	assert.Equal(t, []string{"42", "survived"}, []string{g.Output("awk", "stdout"), g.Output("upgrade", "stdout")})
	assert.Equal(t, "one\ntwo\nthree", g.Output("reopens", "stdout"))
	assert.Equal(t, "once", g.says(t, "vm", "cat /tmp/upgrade; pidof sleep >/dev/null && [ ! -e /pwned ] && [ ! -e /tmp/pwned ]"))

	g.Patch("cmd", props{"stdin": "other"})
	g.Remove("awk", "upgrade", "reopens")
	g.Up()
	g.Patch("cmd", props{"delete": `echo "deleted $PULUMI_COMMAND_STDOUT" >>log`})
	g.Up()
	g.Patch("cmd", props{"triggers": list{1, props{"a": list{false}}}})
	assert.Equal(t, map[string]string{"cmd": "replace"}, g.Up().Changes())
	assert.Equal(t, "create\nupdate note\ncreate\ndeleted second", g.says(t, "vm", "cat /tmp/log"))
	g.Remove("cmd")
}

func (g twoGuests) reportsFailures(t *testing.T) {
	g.says(t, "vm", "echo whole >/etc/kept; mkdir /full; mount -t tmpfs -o size=64k full /full; echo whole >/full/kept")
	g.in("fails", "Command", props{
		"create": `seq 5000 >&2; echo "bad $KEY" >&2; exit 3`, "environment": props{"KEY": harness.Secret("k3y-zz9")},
	})
	g.in("loud", "Command", props{"create": "head -c 17000000 /dev/zero; sleep 600"})
	g.in("nobody", "File", props{"path": "/etc/kept", "content": "x", "owner": "nobody-here"})
	g.in("folder", "File", props{"path": "/etc", "content": "x"})
	g.in("large", "File", props{"path": "/full/kept", "content": strings.Repeat("x", 100<<10)})
	g.in("keys", "AuthorizedKeys", props{"user": "nobody-here", "keys": list{aliceKey}})
	failed := g.Run(g.UpOperation(optup.ContinueOnError()))
	for _, message := range []string{
		"failed with exit code 3", "5000\nbad [secret]", "more than the limit of 16 MiB",
		"owner: the guest has no user", "path: it is a directory", "write /full/kept", "has no account",
	} {
		assert.Contains(t, strings.Join(failed.Errors, "\n"), message)
	}
	assert.Equal(t, "whole\nwhole\nkept", g.says(t, "vm", "cat /etc/kept /full/kept; ls -A /full"))

	g.Remove("fails", "loud", "nobody", "folder", "large", "keys")
	g.in("slow", "Command", props{"create": "sh -c 'sleep 777'; echo finished"}, harness.WithTimeout("12s"))
	g.UpFails("was stopped before its end (it timed out")
	assert.NotContains(t, g.says(t, "vm", "ps"), "sleep 777")
	g.in("slow", "Command", props{"create": "true"})
	harness.AssertWarns(t, g.Up(), "it may have run in part or in full")
	g.Remove("slow")
}

func (g twoGuests) setsKeys(t *testing.T) {
	const show = "cat /root/.ssh/authorized_keys"
	g.in("keys", "AuthorizedKeys", props{"user": "root", "keys": list{aliceKey + "\r\n"}})
	g.Patch("node", props{"sshKeys": list{bobKey}})
	assert.Subset(t, g.Up().Changes(), map[string]string{"keys": "create", "node-keys": "update"})
	assert.Equal(t, aliceKey, g.says(t, "vm", show))
	assert.Equal(t, bobKey, g.says(t, "node", "cat /home/cloud/.ssh/authorized_keys"))

	g.says(t, "vm", "echo '"+bobKey+"' >>/root/.ssh/authorized_keys")
	assert.Equal(t, map[string]string{"keys": "update"}, g.Refresh().Changes())
	g.in("renamed", "AuthorizedKeys", g.Declared("keys"))
	g.Remove("keys")
	g.Up()
	assert.Equal(t, aliceKey, g.says(t, "vm", show))

	g.says(t, "node", "sed -i 's/ bob/ edited/' /home/cloud/.ssh/authorized_keys")
	g.Remove("renamed")
	g.Patch("node", props{"sshKeys": nil})
	g.Up()
	assert.Empty(t, g.says(t, "vm", show)+g.says(t, "node", "cat /home/cloud/.ssh/authorized_keys"))
	assert.Equal(t, 1, g.Starts("node"))
}

func (g twoGuests) changesDataDisks(t *testing.T) {
	const mounts = "grep ^/dev/vd /proc/mounts | cut -d' ' -f2 | sort | xargs -0; wc -l </etc/fstab"
	g.says(t, "node", "echo kept >'/srv/my data/file'")
	g.Set("raw", "Volume", props{"pool": "${pool.name}", "format": "raw", "size": "32MiB"})
	g.Up()
	g.Lab.Exec(t, "sh", "-c", `echo precious | dd of="$0" bs=1M seek=20 conv=notrunc`, g.ID("raw"))
	disks := list{props{"name": "data", "size": "128MiB", "mount": "/data"}, props{"name": "inner", "size": "16MiB", "mount": "/data/inner"}}
	g.Patch("node", props{"dataDisks": append(disks, props{"name": "raw", "volumeId": "${raw.id}", "mount": "/raw"})})
	g.UpFails("dataDisks[2].mount: disk raw is not blank", optup.ContinueOnError())
	assert.Equal(t, "precious", g.Lab.Exec(t, "sh", "-c", `tr -d '\0' <"$0"`, g.ID("raw")))
	assert.Equal(t, "/data\n/data/inner\n\n2", g.says(t, "node", mounts))
	assert.Equal(t, "kept", g.says(t, "node", `cat /data/file; [ $(df -m /data | awk 'END { print $2 }') -gt 100 ]`))

	// What fails leaves every disk where it was.
	g.says(t, "node", "ln -s /srv /link")
	for mount, message := range map[string]string{"/link": "symbolic link", "/home": "would hide an account's SSH keys"} {
		g.Patch("node", props{"dataDisks": list{props{"name": "data", "size": "128MiB", "mount": mount}, disks[1]}})
		g.UpFails(message)
	}
	user := g.says(t, "node", "cd /data; sleep 600 >/dev/null 2>&1 & echo $!")
	g.Patch("node", props{"dataDisks": nil})
	g.UpFails("dataDisks: the disk at /data is in use")
	assert.Len(t, g.Lab.SavedDomain(t, g.ID("node")).Devices.Disks, 4)
	assert.Equal(t, "/data\n/data/inner\n\n2", g.says(t, "node", "kill "+user+"; "+mounts))

	g.Patch("node", props{"dataDisks": list{
		props{"name": "data", "size": "128MiB", "mount": "/z"}, props{"name": "inner", "size": "16MiB", "mount": "/z/inner"},
	}})
	g.Up()
	assert.Equal(t, "/z\n/z/inner\n\n2", g.says(t, "node", mounts))

	g.Patch("node", props{"dataDisks": disks[:1]})
	harness.AssertWarns(t, g.Up(), `dataDisks: "inner" leaves the VM`)
	assert.Equal(t, "/data\n\n1", g.says(t, "node", mounts))

	g.says(t, "node", "umount /data")
	assert.Equal(t, map[string]string{"node-fs-data": "update"}, g.Refresh().Changes())
	g.Up()
	assert.Equal(t, "kept", g.says(t, "node", "cat /data/file; sync"))
	assert.Equal(t, 1, g.Starts("node"))
}

func (g twoGuests) postponesChanges(t *testing.T) {
	g.Patch("node", props{"running": false, "sshKeys": list{aliceKey}})
	harness.AssertWarns(t, g.Up(), "sshKeys: the VM is not running")
	g.RequireNoDiff()
	g.Patch("node", props{"running": true})
	g.Up()
	assert.Equal(t, aliceKey, g.says(t, "node", "cat /home/cloud/.ssh/authorized_keys"))
}

// turnsIntoParts follows the steps in docs/virtual-machines.md.
func (g twoGuests) turnsIntoParts(t *testing.T) {
	alias := harness.WithOption(pulumi.Aliases([]pulumi.Alias{{ParentURN: pulumi.URN(g.Resource("node-disk").Parent)}}))
	last := "net"
	for _, name := range []string{"node-disk", "node-data-data", "node-seed", "node", "node-keys", "node-fs", "node-fs-data"} {
		inputs := g.Inputs(name)
		maps.DeleteFunc(inputs, func(key string, _ any) bool { return strings.HasPrefix(key, "__") })
		kind := strings.TrimPrefix(string(g.Resource(name).Type), harness.PackageName+":")
		g.Set(name, kind, inputs, alias, harness.DependsOn("base"), harness.DependsOn(last))
		last = name
	}
	assert.Empty(t, g.Up().Changes())
	assert.NotContains(t, g.StateFile(), "VirtualMachine")
	assert.Equal(t, 2, g.Starts("node"))
}

func (g twoGuests) doesWithoutTheGuest(t *testing.T) {
	g.in("file", "File", props{"path": "/etc/stays", "content": "x"})
	g.in("cmd", "Command", props{"create": "true", "delete": "false"})
	g.Set("other", "guest:Command", props{"domainId": "${node.id}", "create": "true", "delete": "false"})
	g.Up()

	// The guest starts its agent again, which then reads this file.
	g.says(t, "vm", `mkdir /etc/qemu; printf '[general]\nblacklist=guest-exec\n' >/etc/qemu/qemu-ga.conf
		(sleep 1; kill -KILL $PPID) >/dev/null 2>&1 &`)
	lab.Soon(t, func() (bool, error) {
		if _, err := g.Lab.TryShell(g.ID("vm"), "true"); !strings.Contains(fmt.Sprint(err), "disabled") {
			return false, fmt.Errorf("guest-exec is not forbidden: %w", err)
		}
		return true, nil
	})
	g.Patch("file", props{"content": "y"})
	g.UpFails("/etc/sysconfig/qemu-ga")

	g.Lab.Virsh(t, "destroy "+g.ID("vm")+"; destroy "+g.ID("node")+"; undefine "+g.ID("node"))
	g.UpFails("is shutoff, and its guest can only be changed while it runs", optup.Target([]string{g.URN("file")}))
	harness.AssertWarns(t, g.Destroy(), "/etc/stays stays in its guest", "the delete command is not run")
	harness.RequireEmptyHost(t, g.Lab)
}

func TestALargeFileArrivesWhole(t *testing.T) {
	t.Parallel()
	lab.RequireSlow(t)
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	s.DeclareSite()
	s.DeclareGuest("vm", props{"interfaces": nil})
	content := make([]byte, 20<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	encoded := base64.StdEncoding.EncodeToString(content)
	s.Set("file", "guest:File", props{"domainId": "${vm.id}", "path": "/opt/blob", "contentBase64": harness.Secret(encoded)})
	s.Up()

	assert.Equal(t, fmt.Sprintf("%x  /opt/blob", sha256.Sum256(content)), s.Lab.Shell(t, s.ID("vm"), "sha256sum /opt/blob"))
	assert.Empty(t, s.Refresh().Changes())
}

func TestGuestMistakesFailAtPreview(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	for message, inputs := range map[string]props{
		"would get a secret command as an argument": {"create": harness.Secret("print 'k3y-zz9'"), "interpreter": list{"perl", "-e"}},
		"is not a variable's name":                  {"create": "true", "environment": props{"A;B": "x"}},
	} {
		inputs["domainId"] = "vm"
		s.Set("cmd", "guest:Command", inputs)
		assert.NotContains(t, s.PreviewFails(message).Text, "k3y-zz9")
	}
	s.Remove("cmd")
	s.Set("one", "guest:File", props{"domainId": "vm", "path": "/etc/a"})
	s.PreviewFails("is missing; give it or contentBase64")
	s.Patch("one", props{"content": "1"})
	s.Set("two", "guest:File", props{"domainId": "vm", "path": "/etc//a", "content": "2"})
	s.PreviewFails("declare each file once")
}

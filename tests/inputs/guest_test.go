package inputs

import (
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
)

// inGuest looks at what a command prints in a guest, with the case's name in place of CASE.
func inGuest(guest, command string) lookAt {
	return func(s *harness.Stack, object apitype.ResourceV3) string {
		said := s.Lab.Shell(s.T, s.ID(guest), strings.ReplaceAll(command, "CASE", object.URN.Name())+" || true")
		return runOfSpace.ReplaceAllString(said, " ")
	}
}

var _ = walkInputs("guest:File", inputTable{
	needs: balancers,
	base:  props{"domainId": "${front.id}", "path": "/tmp/{case}.txt", "content": "first"},
	look:  inGuest("front", "stat -c '%n %a %U' /tmp/CASE.* && cat /tmp/CASE.*"),
	cases: []inputCase{
		vary("domainId", "${front.id}", "${back.id}").in(inGuest("back", "cat /tmp/CASE.txt")).replaces("first"),
		vary("path", "/tmp/{case}.txt", "/tmp/{case}.new").replaces(".new 644"),
		vary("content", "first", "second").shows("second"),
		vary("contentBase64", "YQ==", "c2Vj\r\nb25k").with(props{"content": nil}).shows("second"),
		vary("mode", nil, "0400").shows(" 400 "),
		vary("owner", nil, "1000:0").shows(" cloud"),
	},
})

var _ = walkInputs("guest:Command", inputTable{
	needs: balancers,
	base:  props{"domainId": "${front.id}", "create": `echo "ran $0 $A $(cat) $PWD" >>/tmp/{case}`},
	look:  inGuest("front", "cat /tmp/CASE"),
	cases: []inputCase{
		vary("domainId", "${front.id}", "${back.id}").in(inGuest("back", "cat /tmp/CASE")).replaces("ran"),
		vary("create", "true", "echo created >/tmp/{case}").shows("created"),
		vary("update", nil, "echo updated >/tmp/{case}").shows("updated"),
		vary("delete", nil, "true").inert(),
		vary("interpreter", nil, list{"ash", "-ec"}).shows("ran ash"),
		vary("environment", nil, props{"A": "variable"}).shows("variable"),
		vary("stdin", nil, "input").shows("input"),
		vary("dir", nil, "/etc").shows("/etc"),
		vary("triggers", list{1}, list{2}).replaces("/ ran"),
	},
})

var _ = walkInputs("guest:AuthorizedKeys", inputTable{
	needs: balancers,
	site: func(s *harness.Stack) {
		const addUsers = `for n in 0 1 2 3; do mkdir /home/u$n; echo u$n:x:200$n:0::/home/u$n: >>/etc/passwd; done`
		for _, guest := range []string{"front", "back"} {
			// It prints the guest's ID, so that a case which takes that waits for the accounts.
			id := "${" + guest + ".id}"
			s.Set(guest+"-users", "guest:Command", props{"domainId": id, "create": addUsers + "; printf " + id})
		}
	},
	base: props{"domainId": "${front-users.stdout}", "keys": list{keyOf("first")}},
	cases: []inputCase{
		vary("domainId", "${front-users.stdout}", "${back-users.stdout}").with(props{"user": "u0"}).
			in(inGuest("back", "cat /home/u0/.ssh/*")).replaces("first"),
		vary("user", "u1", "u2").in(inGuest("front", "wc -l /home/u1/.ssh/* | cut -c1; cat /home/u2/.ssh/*")).shows("0 ssh-ed25519"),
		vary("keys", list{keyOf("first")}, list{keyOf("second")}).with(props{"user": "u3"}).
			in(inGuest("front", "cat /home/u3/.ssh/*")).shows("second"),
	},
})

func keyOf(comment string) string {
	return "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA " + comment
}

var _ = walkInputs("guest:FileSystem", inputTable{
	needs: balancers,
	site: func(s *harness.Stack) {
		for serial, guest := range map[string]string{"a": "front", "b": "back", "c": "front", "d": "front"} {
			s.Set("disk-"+serial, "Volume", props{"pool": "${pool.name}", "size": "8MiB"})
			s.Set("in-"+serial, "VolumeAttachment", props{
				"domainId": "${" + guest + ".id}", "volumeId": "${disk-" + serial + ".id}", "serial": serial,
			})
		}
	},
	look: inGuest("front", "grep /mnt/CASE /etc/fstab"),
	cases: []inputCase{
		vary("domainId", "${front.id}", "${back.id}").with(props{"mount": "/mnt/{case}", "serial": "${in-a.serial}"}).
			and(props{"serial": "${in-b.serial}"}).in(inGuest("back", "cat /proc/mounts")).replaces("/mnt/{case} ext4"),
		vary("serial", nil, "${in-c.serial}").with(props{"domainId": "${front.id}"}).and(props{"mount": "/mnt/{case}"}).replaces("virtio-c"),
		vary("mount", "/mnt/{case}", "/mnt/{case}-moved").with(props{"domainId": "${front.id}", "serial": "${in-d.serial}"}).shows("-moved"),
		vary("filesystem", nil, "xfs").with(props{"domainId": "${front.id}"}).inert(),
		// The small guest's root is in memory. TestInsideGuests has a disk that grows.
		vary("sizeBytes", 1024, 2048).with(props{"domainId": "${front.id}"}).inert(),
	},
})

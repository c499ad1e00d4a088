package tests

import (
	"github.com/google/uuid"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
)

var walkedUUID = uuid.NewString()

var _ = walkInputs("Secret", inputTable{
	base: props{"usage": "tls", "value": "first-value"},
	look: virshSays("secret-dumpxml ID"),
	cases: []inputCase{
		vary("usage", "tls", "vtpm").replaces("<usage type='vtpm'>"),
		vary("name", nil, "{name}").with(props{"usage": "iscsi"}).replaces("<target>{name}</target>"),
		vary("uuid", nil, walkedUUID).with(props{"name": "/{name}", "usage": "volume"}).replaces(walkedUUID),
		vary("description", nil, "for the SAN").shows("<description>for the SAN</description>"),
		vary("value", "first-value", "second-value").in(secretValue).shows("second-value"),
		vary("valueBase64", nil, "aW4gYmFzZTY0\n").and(props{"value": nil}).in(secretValue).shows("in base64"),
		vary("value", "first-value", nil).in(secretValue).inert(),
		vary("private", false, nil).shows("private='yes'"),
		vary("private", nil, false).with(props{"name": "{name}"}).replaces("private='no'"),
	},
})

// secretValue reads the daemon's own file, since libvirt reveals a private value to no client.
func secretValue(s *stack, secret apitype.ResourceV3) string {
	return s.Lab.Exec(s.t, "base64", "--decode", "/etc/libvirt/secrets/"+string(secret.ID)+".base64")
}

package inputs

import (
	"github.com/google/uuid"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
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
		vary("value", "first-value", "second-value").in(harness.SecretValue).shows("second-value"),
		vary("valueBase64", nil, "aW4gYmFzZTY0\n").and(props{"value": nil}).in(harness.SecretValue).shows("in base64"),
		vary("value", "first-value", nil).in(harness.SecretValue).inert(),
		vary("private", false, nil).shows("private='yes'"),
		vary("private", nil, false).with(props{"name": "{name}"}).replaces("private='no'"),
		namesItsHost(),
	},
})

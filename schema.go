// Package libvirtnative carries the generated schema into the plugin.
package libvirtnative

import _ "embed"

// Schema is schema.json.
//
//go:embed schema.json
var Schema string

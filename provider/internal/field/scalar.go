package field

// Normalizer is a string type with a syntax. Inputs are stored in the form that it returns, and its error, which
// should give the cause and the fix, becomes the property's failure.
type Normalizer interface {
	Normalize() (string, error)
}

// Keyer is a string type that keeps the user's spelling, but compares by Key.
type Keyer interface {
	Key() string
}

// CredentialHolder is a string type, such as a URL, of which messages hide some parts even if it is not marked secret.
type CredentialHolder interface {
	// SplitCredentials returns the text without those parts, and the parts.
	SplitCredentials() (rest string, credentials []string)
}

// Packed is a pointer to a struct that a state holds as one string, because the engine copies and writes every property of
// every resource at each step. The struct is still read from an object, as earlier releases stored it.
type Packed interface {
	Pack() string
	Unpack(string)
}

// Enum is a string type with a closed set of values. Any letter case is accepted, and the listed one is stored.
type Enum interface {
	Values() []EnumValue
}

// EnumValue is one member of an Enum.
type EnumValue struct {
	Name        string // the identifier in the SDKs
	Value       string
	Description string
}

// Any is a property of any type, which is only compared and stored. It holds the value's JSON.
type Any string

package spec

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// Size is an amount of bytes with a unit, read as libvirt reads it: 2GiB and 2G are 2·2³⁰, and 2GB is 2·10⁹.
type Size string

// Binary units of Size.
const (
	KiB = 1 << (10 * (iota + 1))
	MiB
	GiB
)

// maxBytes is the largest count that survives as a JSON number.
const maxBytes = 1 << 53

const unitLetters = "kmgtpe"

var sizeSyntax = regexp.MustCompile(`^(\d{1,30}(?:\.\d{1,30})?|\.\d{1,30}) *(b|bytes?|[kmgtpe](?:ib|b)?)?$`)

// SizeOf spells a byte count exactly, in the largest binary unit that divides it.
func SizeOf(bytes uint64) Size {
	unit := "B"
	for _, letter := range strings.ToUpper(unitLetters) {
		if bytes == 0 || bytes%1024 != 0 {
			break
		}
		bytes, unit = bytes/1024, string(letter)+"iB"
	}
	return Size(strconv.FormatUint(bytes, 10) + unit)
}

// Bytes returns the size in bytes, or zero for an absent, unknown or invalid one.
func (s Size) Bytes() uint64 {
	bytes, _ := s.parse()
	return bytes
}

// WholeMiB returns the size in MiB, rounded up as QEMU rounds a guest's memory.
func (s Size) WholeMiB() uint64 { return (s.Bytes() + MiB - 1) / MiB }

// Normalize checks the size, and keeps its spelling.
func (s Size) Normalize() (string, error) {
	_, err := s.parse()
	return string(s), err
}

// Key returns one spelling for equal sizes, such as 1GiB and 1024MiB.
func (s Size) Key() string {
	if s.Bytes() == 0 {
		return string(s)
	}
	return string(SizeOf(s.Bytes()))
}

func (s Size) parse() (uint64, error) {
	match := sizeSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(string(s))))
	if match == nil {
		return 0, fmt.Errorf("%q is not a size; write a number with a unit, such as \"512MiB\" or \"20GiB\"", s)
	}
	number, unit := match[1], match[2]
	if unit == "" {
		return 0, fmt.Errorf("%s has no unit; write it as a string such as \"%[1]sMiB\" or \"%[1]sGiB\"", number)
	}
	amount, _ := new(big.Rat).SetString(number)
	amount.Mul(amount, new(big.Rat).SetUint64(unitBytes(unit)))
	bytes := new(big.Int).Quo(amount.Num(), amount.Denom())
	if !amount.IsInt() {
		bytes.Add(bytes, big.NewInt(1))
	}
	if bytes.Sign() == 0 || bytes.Cmp(big.NewInt(maxBytes)) > 0 {
		return 0, fmt.Errorf("%q is out of range; choose a size above zero and up to %s", s, SizeOf(maxBytes))
	}
	return bytes.Uint64(), nil
}

func unitBytes(unit string) uint64 {
	base := uint64(1024)
	if unit[1:] == "b" {
		base = 1000
	}
	bytes := uint64(1)
	for range strings.IndexByte(unitLetters, unit[0]) + 1 {
		bytes *= base
	}
	return bytes
}

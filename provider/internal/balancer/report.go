package balancer

import (
	"encoding/binary"
	"encoding/csv"
	"encoding/hex"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A member's health.
const (
	Up        = "UP"
	Down      = "DOWN"
	Unchecked = "NO_MONITOR"
	Unknown   = "UNKNOWN" // not checked yet, or HAProxy cannot be asked
)

// Report is what the control script prints for "report": sections that each begin with a line "== NAME".
type Report map[string]string

// ParseReport splits the script's output into its sections. It never fails: a missing section is empty.
func ParseReport(text string) Report {
	report := Report{}
	for _, section := range strings.Split("\n"+text, "\n== ")[1:] {
		name, body, _ := strings.Cut(section, "\n")
		report[name] = strings.TrimSpace(body)
	}
	return report
}

// Health returns HAProxy's verdict on a member, and the result of its last check.
func (r Report) Health(member Key) (health, lastCheck string) {
	reader := csv.NewReader(strings.NewReader(strings.TrimPrefix(r["stats"], "# ")))
	reader.FieldsPerRecord = -1
	rows, _ := reader.ReadAll() // Whatever is not CSV holds no member.
	for _, row := range rows {
		column := func(name string) string {
			if i := slices.Index(rows[0], name); i >= 0 && i < len(row) {
				return row[i]
			}
			return ""
		}
		if column("svname") == serverName(member) {
			return healthOf(column("status"), column("check_status")), strings.TrimSpace(column("check_desc") + " " + column("check_code"))
		}
	}
	return Unknown, "HAProxy does not report it"
}

// healthOf converts HAProxy's status and check result to a health. The status alone is not enough, because HAProxy
// counts a member as up until its first check.
func healthOf(status, check string) string {
	check = strings.TrimPrefix(check, "* ")
	switch {
	case strings.HasPrefix(status, "DOWN") || strings.HasPrefix(status, "MAINT"):
		return Down
	case check == "":
		return Unchecked
	case check == "INI" || check == "UNK":
		return Unknown
	default:
		return Up
	}
}

// Retiring reports whether a process from before a reload is still finishing its connections.
func (r Report) Retiring() bool { return r["retiring"] != "" }

// ConnectionsTo counts the connections that the retiring processes have to an endpoint.
func (r Report) ConnectionsTo(endpoint netip.AddrPort) (count int) {
	const remoteColumn, inodeColumn = 2, 9 // of /proc/net/tcp
	for line := range strings.Lines(r["sockets"]) {
		columns := strings.Fields(line)
		if len(columns) > inodeColumn && procEndpoint(columns[remoteColumn]) == endpoint &&
			strings.Contains(r["retiring"], "socket:["+columns[inodeColumn]+"]") {
			count++
		}
	}
	return count
}

// procEndpoint reads an address as a little-endian kernel prints it: in 32-bit words.
func procEndpoint(text string) netip.AddrPort {
	words, portText, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(words)
	for i := 0; i+4 <= len(raw); i += 4 {
		binary.BigEndian.PutUint32(raw[i:], binary.LittleEndian.Uint32(raw[i:]))
	}
	address, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return netip.AddrPortFrom(address.Unmap(), uint16(port))
}

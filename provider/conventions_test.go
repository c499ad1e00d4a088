package provider

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// This file checks what the compiler and the linters cannot: that the input names in the source exist, and two rules of style.

const module = "github.com/libvirt-native/pulumi-libvirt-native"

// loadSource parses and type-checks the provider and its tests, once.
var loadSource = sync.OnceValues(func() ([]*packages.Package, error) {
	const mode = packages.NeedName | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo
	return packages.Load(&packages.Config{Mode: mode, Tests: true}, module+"/provider/...", module+"/tests/...")
})

// sourceFile is one Go file with its types.
type sourceFile struct {
	path string // from the repository's root
	*ast.File
	pkg *packages.Package
}

func (f sourceFile) at(node ast.Node) string {
	return fmt.Sprintf("%s:%d", f.path, f.pkg.Fset.Position(node.Pos()).Line)
}

func sourceFiles(t *testing.T) []sourceFile {
	t.Helper()
	loaded, err := loadSource()
	require.NoError(t, err)
	root, err := filepath.Abs("..")
	require.NoError(t, err)
	files := map[string]sourceFile{} // A package that has tests is loaded twice.
	for _, pkg := range loaded {
		require.Empty(t, pkg.Errors)
		for _, file := range pkg.Syntax {
			if name, inside := strings.CutPrefix(pkg.Fset.Position(file.Pos()).Filename, root+string(filepath.Separator)); inside {
				files[name] = sourceFile{path: filepath.ToSlash(name), File: file, pkg: pkg}
			}
		}
	}
	require.NotEmpty(t, files)
	return slices.Collect(maps.Values(files))
}

// plannedResources says whose properties the code in a file may name. The longest prefix of the file's path counts.
var plannedResources = map[string][]string{
	"change/domain": {"index:Domain"}, "change/pending": {"index:Domain"}, "change/network": {"index:Network"},
	"change/named":      {"index:Domain"},
	"change/storage":    {"index:Volume", "index:CloudInitDisk"},
	"domain/":           {"index:Domain"},
	"domain/attachment": {"index:VolumeAttachment"}, "domain/snapshot": {"index:Snapshot"},
	"storage/backup": {"index:Backup"}, "storage/move_plan": {"index:Volume", "index:CloudInitDisk"},
	"guest/authorized": {"guest:AuthorizedKeys"}, "guest/command": {"guest:Command"}, "guest/reach": {"guest:File"},
	"guest/file": {"guest:File"}, "guest/file_system": {"guest:FileSystem"},
	"lb/listener": {"lb:Listener"}, "lb/load_balancer": {"lb:LoadBalancer"}, "lb/member": {"lb:Member"}, "lb/part": {"lb:Pool"},
	"machine/": {"index:VirtualMachine"}, "machine/placement": {"index:Placement"},
	"network/dhcp": {"index:DhcpReservation"}, "network/dns": {"index:DnsRecord"}, "network/filter": {"index:NetworkFilter"},
	"network/network": {"index:Network"},
	"secret/":         {"index:Secret"},
	"storage/cloud":   {"index:CloudInitDisk"}, "storage/ignition": {"index:IgnitionDisk"}, "storage/pool": {"index:Pool"},
	"storage/volume": {"index:Volume"}, "storage/seed": {"index:CloudInitDisk"},
	"virtxml/domain": {"index:Domain"}, "virtxml/network": {"index:Network"}, "virtxml/network_filter": {"index:NetworkFilter"},
}

// A plan has no change at a misspelt name, so the code that asks for one would silently never run.
func TestPlannersNameRealProperties(t *testing.T) {
	provider, err := New()
	require.NoError(t, err)
	properties := map[string][]string{}
	for _, resource := range provider.Resources {
		properties[resource.Token] = propertyPaths("", resource.Outputs)
	}
	for _, component := range provider.Components {
		properties[component.Token] = propertyPaths("", component.Inputs)
	}
	checked := 0
	for _, file := range sourceFiles(t) {
		name, isProduct := strings.CutPrefix(file.path, "provider/internal/")
		if !isProduct || strings.HasSuffix(name, "_test.go") {
			continue
		}
		var known []string
		for _, token := range resourcesPlannedIn(name) {
			known = append(known, properties[token]...)
		}
		for literal, path := range propertyNamesIn(file) {
			checked++
			// A name that is joined to an item's path, as in at+".target", is matched by its end.
			// So are the names in the file that compares a list's items one by one.
			matches := func(p string) bool {
				return p == path || (path[0] == '.' && strings.HasSuffix(p, path)) || (name == "change/named.go" && strings.HasSuffix(p, "."+path))
			}
			assert.True(t, slices.ContainsFunc(known, matches), "%s: %q is no property of %v (see plannedResources)",
				file.at(literal), path, resourcesPlannedIn(name))
		}
	}
	assert.Greater(t, checked, 50, "the search has lost track of the planners")
}

func resourcesPlannedIn(file string) []string {
	longest := ""
	for prefix := range plannedResources {
		if strings.HasPrefix(file, prefix) && len(prefix) > len(longest) {
			longest = prefix
		}
	}
	return plannedResources[longest]
}

// propertyPaths lists every path in a struct, without the indexes of lists.
func propertyPaths(parent string, object reflect.Type) []string {
	var paths []string
	for _, f := range field.Of(object) {
		path := field.Key(parent, f.Property)
		paths = append(paths, path)
		if element := field.Elem(f.Type); element.Kind() == reflect.Struct {
			paths = append(paths, propertyPaths(path, element)...)
		}
	}
	return paths
}

// pathParameters gives, for each function that takes property paths, the indexes of those arguments, or nil for all.
var pathParameters = map[string][]int{
	"(change.Plan).Has": nil, "(change.Plan).Without": nil, "(change.Plan).Set": {0},
	"(field.Paths).Covers": nil, "(field.Paths).Touches": nil, "(infer.Ignored).Covers": nil,
	"change.refineGrowth": {2, 3}, "change.planOf": {0}, "(change.pairing).changes": {0}, "lifecycle.DiffOfChild": {1},
}

// propertyNamesIn finds the literals that a file uses as property paths: arguments of pathParameters, elements of a
// field.Paths, and the Path of a change.Change.
func propertyNamesIn(file sourceFile) map[*ast.BasicLit]string {
	var paths []ast.Expr
	for node := range ast.Preorder(file.File) {
		switch node := node.(type) {
		case *ast.CallExpr:
			paths = append(paths, file.pathArguments(node)...)
		case *ast.CompositeLit:
			for _, element := range node.Elts {
				pair, keyed := element.(*ast.KeyValueExpr)
				if file.hasType(node, "field.Paths") {
					paths = append(paths, element)
				} else if keyed && file.hasType(node, "change.Change") && types.ExprString(pair.Key) == "Path" {
					paths = append(paths, pair.Value)
				}
			}
		}
	}
	return stringLiterals(paths)
}

func withoutImportPath(name string) string {
	return strings.ReplaceAll(name, module+"/provider/internal/", "")
}

func (f sourceFile) hasType(e ast.Expr, name string) bool {
	return withoutImportPath(f.pkg.TypesInfo.TypeOf(e).String()) == name
}

// pathArguments returns those of a call's arguments that are property paths.
func (f sourceFile) pathArguments(call *ast.CallExpr) (paths []ast.Expr) {
	switch callee := typeutil.Callee(f.pkg.TypesInfo, call).(type) {
	case *types.Builtin:
		if callee.Name() == "append" && f.hasType(call, "field.Paths") {
			return call.Args
		}
	case *types.Func:
		indexes, takesPaths := pathParameters[withoutImportPath(callee.FullName())]
		for i, arg := range call.Args {
			if takesPaths && (indexes == nil || slices.Contains(indexes, i)) {
				paths = append(paths, arg)
			}
		}
	}
	return paths
}

// stringLiterals finds the string literals anywhere in the expressions.
func stringLiterals(expressions []ast.Expr) map[*ast.BasicLit]string {
	found := map[*ast.BasicLit]string{}
	for _, expression := range expressions {
		for node := range ast.Preorder(expression) {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				found[literal], _ = strconv.Unquote(literal.Value) // The compiler has accepted it.
			}
		}
	}
	return found
}

// go vet checks this only for the structs of other packages.
func TestStructLiteralsNameTheirFields(t *testing.T) {
	for _, file := range sourceFiles(t) {
		for node := range ast.Preorder(file.File) {
			literal, ok := node.(*ast.CompositeLit)
			if !ok || len(literal.Elts) == 0 {
				continue
			}
			literalType := file.pkg.TypesInfo.TypeOf(literal).Underlying()
			if pointer, elided := literalType.(*types.Pointer); elided {
				literalType = pointer.Elem().Underlying()
			}
			_, isStruct := literalType.(*types.Struct)
			_, keyed := literal.Elts[0].(*ast.KeyValueExpr)
			assert.True(t, keyed || !isStruct, "%s: name the fields of this struct", file.at(literal))
		}
	}
}

// In `if a = nil; b {`, a reader takes the assignment for a part of the condition, and misses that it always happens.
func TestAnIfAssignsOnlyWhatItTests(t *testing.T) {
	for _, file := range sourceFiles(t) {
		for node := range ast.Preorder(file.File) {
			statement, ok := node.(*ast.IfStmt)
			if !ok {
				continue
			}
			if assignment, assigns := statement.Init.(*ast.AssignStmt); assigns {
				assert.True(t, mentionsAny(statement.Cond, assignment.Lhs), "%s: put this assignment on a line of its own", file.at(statement))
			}
		}
	}
}

func mentionsAny(condition ast.Expr, assigned []ast.Expr) bool {
	for node := range ast.Preorder(condition) {
		used, ok := node.(ast.Expr)
		if ok && slices.ContainsFunc(assigned, func(e ast.Expr) bool { return types.ExprString(e) == types.ExprString(used) }) {
			return true
		}
	}
	return false
}

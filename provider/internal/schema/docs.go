package schema

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strings"
)

// Docs holds the doc comments of types and of their fields, keyed by package.Type and package.Type.Field.
type Docs map[string]string

// ReadDocs collects the doc comments of the Go packages in dirs, each of which may be a glob.
func ReadDocs(dirs ...string) (Docs, error) {
	docs := Docs{}
	for _, dir := range dirs {
		paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", dir, err)
		}
		for _, path := range paths {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			if err != nil {
				return nil, fmt.Errorf("read doc comments: %w", err)
			}
			docs.addFile(file)
		}
	}
	return docs, nil
}

func (d Docs) addFile(file *ast.File) {
	for node := range ast.Preorder(file) {
		declaration, ok := node.(*ast.GenDecl)
		if !ok || declaration.Tok != token.TYPE {
			continue
		}
		typeSpec := declaration.Specs[0].(*ast.TypeSpec)
		key := file.Name.Name + "." + typeSpec.Name.Name
		d[key] = withoutSubject(unwrap(declaration.Doc.Text()), typeSpec.Name.Name)
		if object, ok := typeSpec.Type.(*ast.StructType); ok {
			for _, member := range object.Fields.List {
				for _, name := range member.Names {
					d[key+"."+name.Name] = unwrap(member.Doc.Text())
				}
			}
		}
	}
}

func (d Docs) ofType(t reflect.Type) string { return d[t.String()] }

// unwrap joins the lines of each paragraph.
func unwrap(comment string) string {
	paragraphs := strings.Split(strings.TrimSpace(comment), "\n\n")
	for i, paragraph := range paragraphs {
		paragraphs[i] = strings.ReplaceAll(paragraph, "\n", " ")
	}
	return strings.Join(paragraphs, "\n\n")
}

// withoutSubject turns Go's "Pool is a place…" into "A place…", since the Go name means nothing in other languages.
func withoutSubject(comment, name string) string {
	rest, ok := strings.CutPrefix(comment, name+" ")
	if !ok {
		return comment
	}
	rest = strings.TrimPrefix(strings.TrimPrefix(rest, "is "), "are ")
	return strings.ToUpper(rest[:1]) + rest[1:]
}

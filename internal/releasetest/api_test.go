package releasetest

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheExportedAPIIsTheListedOne(t *testing.T) {
	var lines, folders []string
	for _, name := range files(t, ".go") {
		if strings.HasSuffix(name, "_test.go") || slices.Contains(strings.Split(name, "/"), "internal") {
			continue
		}
		for _, line := range exports(t, read(t, name)) {
			lines, folders = append(lines, path.Dir(name)+": "+line), append(folders, path.Dir(name))
		}
	}
	RequireListing(t, root+"/api/go.txt", append(lines, comparableLines(t, slices.Compact(folders))...))
}

func TestTheListingSeesWhatWouldBreakAProgram(t *testing.T) {
	assert.Equal(t, []string{
		"const A Kind = iota (0)", "const B Kind = iota (1)", `const Name = "n"`, "var Err",
		"type Config struct", "field Config.Size int `json:\"size\"`", "field Config embeds io.Reader",
		"type Pair struct, unkeyed as {A, B}", "field Pair.A int", "field Pair.B int",
		"type Log interface{Write(int) error}", "method (*Config) Run(context.Context, ...int) (int, error)",
	}, exports(t, `package p
const (A Kind = iota; B; hidden)
const Name = "n"
var Err, other = 1, 2
type Config struct { Size int `+"`json:\"size\"`"+`; io.Reader; private int }
type Pair struct{ A, B int }
type Log interface{ Write(count int) error }
func (c *Config) Run(ctx context.Context, ids ...int) (n int, err error)
func (h hidden) Run()`))
}

// exports gives a line for each thing in a file that a program can depend on. Growth that breaks nobody
// adds lines, and any other change alters one.
func exports(t *testing.T, source string) (lines []string) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
	require.NoError(t, err)
	if file.Name.Name == "main" {
		return nil
	}
	ast.Inspect(file, dropParameterNames)
	for _, declaration := range file.Decls {
		switch declaration := declaration.(type) {
		case *ast.FuncDecl:
			lines = append(lines, functionLines(declaration)...)
		case *ast.GenDecl:
			lines = append(lines, declarationLines(declaration)...)
		}
	}
	return lines
}

func dropParameterNames(node ast.Node) bool {
	function, ok := node.(*ast.FuncType)
	if !ok {
		return true
	}
	for _, list := range []*ast.FieldList{function.Params, function.Results} {
		if list == nil {
			continue
		}
		var unnamed []*ast.Field
		for _, field := range list.List {
			unnamed = append(unnamed, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(len(field.Names), 1))...)
		}
		list.List = unnamed
	}
	return true
}

func typeParameters(list *ast.FieldList) string {
	if list == nil {
		return ""
	}
	return "[" + strings.TrimSuffix(strings.TrimPrefix(types.ExprString(&ast.FuncType{Params: list}), "func("), ")") + "]"
}

func functionLines(function *ast.FuncDecl) []string {
	kind := "func "
	if function.Recv != nil {
		receiver := types.ExprString(function.Recv.List[0].Type)
		if !token.IsExported(strings.TrimPrefix(receiver, "*")) {
			return nil
		}
		kind = "method (" + receiver + ") "
	}
	if !function.Name.IsExported() {
		return nil
	}
	signature := strings.TrimPrefix(types.ExprString(&ast.FuncType{Params: function.Type.Params, Results: function.Type.Results}), "func")
	return []string{kind + function.Name.Name + typeParameters(function.Type.TypeParams) + signature}
}

func declarationLines(declaration *ast.GenDecl) (lines []string) {
	var last *ast.ValueSpec
	for position, spec := range declaration.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			if spec.Name.IsExported() {
				lines = append(lines, typeLines(spec)...)
			}
		case *ast.ValueSpec:
			if len(spec.Values) > 0 || declaration.Tok == token.VAR {
				last = spec
			}
			for i, name := range spec.Names {
				line := declaration.Tok.String() + " " + name.Name
				if last.Type != nil {
					line += " " + types.ExprString(last.Type)
				}
				if declaration.Tok == token.CONST {
					line += " = " + types.ExprString(last.Values[i])
				}
				if strings.Contains(line, "iota") {
					line += fmt.Sprintf(" (%d)", position)
				}
				if name.IsExported() {
					lines = append(lines, line)
				}
			}
		}
	}
	return lines
}

func typeLines(spec *ast.TypeSpec) []string {
	head := "type " + spec.Name.Name + typeParameters(spec.TypeParams) + " "
	if spec.Assign.IsValid() {
		head += "= "
	}
	structure, isStruct := spec.Type.(*ast.StructType)
	if !isStruct {
		return []string{head + types.ExprString(spec.Type)}
	}
	var lines, names []string
	for _, field := range structure.Fields.List {
		kind := types.ExprString(field.Type)
		if field.Tag != nil {
			kind += " " + field.Tag.Value
		}
		if len(field.Names) == 0 {
			names = append(names, path.Ext("." + types.ExprString(field.Type))[1:])
			lines = append(lines, "field "+spec.Name.Name+" embeds "+kind)
		}
		for _, name := range field.Names {
			if names = append(names, name.Name); name.IsExported() {
				lines = append(lines, "field "+spec.Name.Name+"."+name.Name+" "+kind)
			}
		}
	}
	if head += "struct"; !slices.ContainsFunc(names, func(name string) bool { return !token.IsExported(name) }) {
		// A literal may leave out the names, so no field can be added.
		head += ", unkeyed as {" + strings.Join(names, ", ") + "}"
	}
	return append([]string{head}, lines...)
}

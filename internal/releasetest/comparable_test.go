package releasetest

import (
	"go/types"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// comparableLines names the structs on which a program can use ==, and which so can never gain a slice.
// It leaves out those that are only used by pointer, and Temporal's, which is another module.
func comparableLines(t *testing.T, folders []string) (lines []string) {
	t.Helper()
	var paths []string
	folders = slices.DeleteFunc(folders, func(folder string) bool { return folder == temporalFolder })
	for _, folder := range folders {
		paths = append(paths, mainModule+"/"+folder)
	}
	checker := NewTypeChecker(t, paths...)
	for i, path := range paths {
		compiled, err := checker.importer.Import(path)
		require.NoError(t, err)
		for _, name := range compiled.Scope().Names() {
			declared, isType := compiled.Scope().Lookup(name).(*types.TypeName)
			if !isType || !declared.Exported() {
				continue
			}
			if _, isStruct := declared.Type().Underlying().(*types.Struct); isStruct && types.Comparable(declared.Type()) && !isHandle(declared.Type()) {
				lines = append(lines, folders[i]+": type "+name+" is comparable")
			}
		}
	}
	return lines
}

// isHandle reports a struct that shows no field, and has its methods on its pointer.
func isHandle(structure types.Type) bool {
	fields, _ := structure.Underlying().(*types.Struct)
	return !slices.ContainsFunc(slices.Collect(fields.Fields()), (*types.Var).Exported) && types.NewMethodSet(structure).Len() == 0
}

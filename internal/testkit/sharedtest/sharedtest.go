// Package sharedtest finds the public data sets, which lie beside the module in ../shared/data.
package sharedtest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// Path returns the path of a file or folder of the data sets, such as "es/accounts.bulk.ndjson".
// It skips the test when the data sets are absent, and fails it when they lack only this name.
func Path(t testing.TB, name string) string {
	t.Helper()
	data := filepath.Join(moduleRoot(t), "..", "shared", "data")
	if _, err := os.Stat(data); errors.Is(err, fs.ErrNotExist) {
		t.Skipf("the public data sets are not in %s", data)
	}
	path := filepath.Join(data, filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		t.Fatal(err)
	}
	return path
}

// packageFolder is taken at start-up, because a test may change its working directory.
var packageFolder, errPackageFolder = os.Getwd()

func moduleRoot(t testing.TB) string {
	t.Helper()
	if errPackageFolder != nil {
		t.Fatal(errPackageFolder)
	}
	for folder := packageFolder; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			return folder
		}
	}
	t.Fatalf("no go.mod above %s", packageFolder)
	return ""
}

// Read returns the content of a file of the data sets, which it finds as [Path] does.
func Read(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(Path(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

const (
	defaultSettingsFile = "esthread.yaml"
	maxSettingsBytes    = 16 << 20
)

var (
	pathKeys = []string{"ca-cert", "client-cert", "client-key", "thread", "database", "shapes"}
	// addressKeys can hold a password, and so may refer to the environment.
	addressKeys = []string{"url", "thread", "database"}
)

// settings is what the settings file adds to the general flags.
type settings struct {
	views []view
	// filed has the general flags whose value is from the file.
	filed map[string]bool
	// unusable has an error for each key that the environment cannot complete. Only a command that needs the key fails.
	unusable map[string]error
}

// given reports whether the command line or the file sets a general flag.
func (a *app) given(name string) bool { return a.general.Changed(name) || a.filed[name] }

// loadSettings gives the file's values to the general flags that the command line has left alone.
func (a *app) loadSettings(ctx context.Context) error {
	if a.config == "" {
		if _, err := os.Lstat(defaultSettingsFile); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		a.config = defaultSettingsFile
	}
	if namesAServer.MatchString(a.config) {
		return usagef("--config takes a file, and not a URL")
	}
	file, err := a.openText(ctx, a.config)
	if err != nil {
		return usagef("--config: %w", err)
	}
	text, err := io.ReadAll(io.LimitReader(file, maxSettingsBytes+1))
	if err != nil {
		return fmt.Errorf("the settings file: %w", err)
	}
	if len(text) > maxSettingsBytes {
		return usagef("%s: a settings file has at most %d MiB", a.config, maxSettingsBytes>>20)
	}
	root, err := parseYAML(string(text))
	if err == nil && !isNull(root) {
		err = a.settingsKeys().read(root)
	}
	if err != nil {
		return usagef("%s: %w", a.config, err)
	}
	if len(a.views) > 0 && a.given("mirror") && !a.mirror {
		return usagef("%s has views, which make the channel a mirror, so mirror cannot be false", a.config)
	}
	a.mirror = a.mirror || len(a.views) > 0
	return nil
}

func (a *app) settingsKeys() keys {
	a.filed, a.unusable = map[string]bool{}, map[string]error{}
	known := keys{"views": viewsKey(&a.views)}
	a.general.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "help" && flag.Name != "config" {
			known[flag.Name] = a.flagKey(flag)
		}
	})
	return known
}

func (a *app) flagKey(flag *pflag.Flag) keyReader {
	return func(value *yaml.Node) error {
		text, err := flagText(flag, value)
		if err != nil || flag.Changed {
			return err
		}
		a.filed[flag.Name] = true
		if slices.Contains(addressKeys, flag.Name) {
			if text, err = expand(text, a.getenv); err != nil {
				a.unusable[flag.Name] = usagef("%s: %w", a.config, errorAt(value.Line, "%s %w", flag.Name, err))
			}
		}
		if slices.Contains(pathKeys, flag.Name) && isRelativePath(text) {
			text = filepath.Join(filepath.Dir(a.config), text)
		}
		switch {
		case flag.Value.Set(text) == nil:
			return nil
		case flag.Value.Type() == "int":
			return wrongValue("a whole number, in digits alone")
		}
		return wrongValue("a " + flag.Value.Type() + " with its unit, such as 90s")
	}
}

// flagText gives a key's value as the command line would have it.
func flagText(flag *pflag.Flag, value *yaml.Node) (text string, err error) {
	switch {
	case flag.Value.Type() == "bool":
		var on bool
		err = switchKey(&on)(value)
		return strconv.FormatBool(on), err
	case flag.Name == "indices" && value.Kind != yaml.ScalarNode:
		list, err := toJSON(value)
		return string(list), err
	}
	err = textKey(&text)(value)
	return text, err
}

func isRelativePath(text string) bool {
	return text != "" && text != "-" && !filepath.IsAbs(text) && !namesAServer.MatchString(text)
}

var variable = regexp.MustCompile(`\$\{(?:([A-Za-z_]\w*)\})?`)

// expand replaces each ${NAME}. A bare $ stays, as a password may have one.
func expand(text string, getenv func(string) string) (string, error) {
	var err error
	text = variable.ReplaceAllStringFunc(text, func(reference string) string {
		name := variable.FindStringSubmatch(reference)[1]
		if name == "" {
			err = cmp.Or(err, errors.New("has a ${ that is not of the form ${NAME}"))
			return ""
		}
		if getenv(name) == "" {
			err = cmp.Or(err, fmt.Errorf("needs the environment variable %s, which is not set or is empty", name))
		}
		return getenv(name)
	})
	if err != nil {
		return "", err
	}
	return text, nil
}

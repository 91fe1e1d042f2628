package catalog

import (
	"regexp"
	"slices"
	"strings"
)

// Each of these names a setting, or a group of them, without its "index.".
var (
	// ActingSettings would rewrite or refuse a copy's documents, or delete it in time.
	ActingSettings = []string{
		"default_pipeline", "final_pipeline", "lifecycle", "plugins.index_state_management", "opendistro.index_state_management",
		"mode", "routing_path", "dimensions", "time_series",
	}
	// PlaceSettings say where an index is found, and nothing of what it holds.
	PlaceSettings = []string{"hidden", "routing.allocation"}
)

// SettingIsAmong takes a setting's full name.
func SettingIsAmong(name string, groups ...string) bool {
	return slices.ContainsFunc(groups, func(group string) bool { return strings.HasPrefix(name+".", "index."+group+".") })
}

var unknownSetting = regexp.MustCompile(`unknown setting \[index\.([^\]]+)\]`)

// UnknownSetting gives, without its "index.", the setting that a server has refused as one that it lacks, or "".
func UnknownSetting(refusal error) string {
	if found := unknownSetting.FindStringSubmatch(refusal.Error()); found != nil {
		return found[1]
	}
	return ""
}

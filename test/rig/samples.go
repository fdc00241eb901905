package rig

import "path/filepath"

// Sample returns the path of a file in the test data of a gateway or host format.
func Sample(format, name string) string {
	matches, _ := filepath.Glob(Root("internal", "format", "*", format, "testdata", name)) // The pattern is valid.
	if len(matches) != 1 {
		panic("format " + format + " has no sample " + name)
	}
	return matches[0]
}

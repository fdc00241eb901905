// Package version holds the release version of all three programs.
package version

// Version must equal dist.version in builder-config.yaml.
const Version = "0.1.0"

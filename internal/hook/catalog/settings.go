package catalog

// Settings describes how an agent's hooks are configured, for install, doctor and the
// protect-audit rule. Paths use forward slashes.
type Settings struct {
	// Programs are the executables whose presence on PATH shows that the agent is installed.
	Programs []string
	// Directory is relative to the home directory, and File to Directory.
	Directory, File string
	// WindowsDirectory, if set, replaces Directory on Windows. It is relative to LOCALAPPDATA.
	WindowsDirectory string
	// The environment variables that override the home directory, Directory and File.
	HomeVariable, DirectoryVariable, FileVariable string
	// HasProfiles is set if each subdirectory of Directory/profiles has its own File.
	HasProfiles bool
	// ManagedFile holds the administrator's settings. It is relative to ManagedDirectory.
	ManagedDirectory SystemPaths
	ManagedFile      string

	Layout Layout
	// Syntax and Handler apply to the JSON layouts.
	Syntax  Syntax
	Handler Handler

	// NextStep is what the user must do before the agent runs newly registered hooks.
	NextStep string
	// Consent and Toggles are the checks of doctor.
	Consent Consent
	Toggles []Toggle
	// ProtectedPaths register or disable hooks. They are patterns, relative to a home or project directory.
	ProtectedPaths []string
}

// SystemPaths has one absolute path for each operating system, or "" if there is none.
type SystemPaths struct{ Linux, Darwin, Windows string }

// A Layout is the structure of the hooks in a settings file.
type Layout uint8

// The layouts.
const (
	// GroupedJSON is {"hooks": {EVENT: [{"hooks": [HANDLER]}]}}.
	GroupedJSON Layout = iota
	// VersionedJSON is {"version": 1, "hooks": {EVENT: [HANDLER]}}.
	VersionedJSON
	HermesYAML
	OpenClawPlugin
)

// A Syntax is the set of JSON extensions that an agent's parser accepts.
type Syntax uint8

// The extensions. JSON5 includes the others.
const (
	BOM Syntax = 1 << iota
	Comments
	JSON5
)

// A Handler has templates for the JSON members of one hook entry. The placeholders are
// $command (POSIX shell), $nativeCommand (PowerShell on Windows), $seconds and $milliseconds.
type Handler struct {
	Members string
	// FailClosedMembers are added for a critical event, and WindowsMembers on Windows.
	FailClosedMembers, WindowsMembers string
}

// A Consent is the mechanism by which a user approves hooks.
type Consent uint8

// The mechanisms. The zero value needs no approval.
const (
	CodexTrust Consent = iota + 1
	HermesAllowlist
)

// A Toggle is a setting that disables hooks if Key, a dotted path, equals or lists Value.
type Toggle struct {
	Key, Value string
	// AllowsManaged is set for a managed setting that disables only the user's hooks.
	AllowsManaged bool
	// Scoped is set if Key in user settings does not disable managed hooks.
	Scoped bool
}

// HookName identifies our hooks or plugin in agents that name them.
const HookName = "agentaudit"

// ProtectedPaths are the hook settings of all agents.
type ProtectedPaths struct {
	// User paths are relative to a home or project directory. Managed paths are absolute.
	User, Managed []string
	// Variables maps environment variables to their defaults, relative to the home directory.
	Variables map[string]string
}

// ListProtectedPaths returns the paths that the protect-audit rule must cover.
func ListProtectedPaths() ProtectedPaths {
	paths := ProtectedPaths{Variables: map[string]string{}}
	for _, a := range All {
		s := &a.Settings
		paths.User = append(paths.User, s.ProtectedPaths...)
		for _, directory := range [...]string{s.ManagedDirectory.Linux, s.ManagedDirectory.Darwin, s.ManagedDirectory.Windows} {
			if directory != "" {
				paths.Managed = append(paths.Managed, directory)
			}
		}
		paths.Variables[s.HomeVariable] = "."
		paths.Variables[s.DirectoryVariable] = s.Directory
		paths.Variables[s.FileVariable] = s.Directory + "/" + s.File
	}
	delete(paths.Variables, "")
	return paths
}

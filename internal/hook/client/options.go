package client

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/hook/protocol"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
)

// DefaultTimeout is how long the hook waits for the collector.
const DefaultTimeout = 5 * time.Second

// Variables that apply where the command line names no collector.
const (
	URLVariable       = "AGENTAUDIT_URL"
	TokenVariable     = "AGENTAUDIT_TOKEN"
	TokenFileVariable = "AGENTAUDIT_TOKEN_FILE"
	CAFileVariable    = "AGENTAUDIT_CA_FILE"
)

// Options are the hook's command line.
type Options struct {
	Agent, Event string

	Home, Socket, URL         string
	TokenFile, TokenEnv       string
	CAFile, CertFile, KeyFile string
	Timeout                   string
	FailOpen                  bool

	drain, help, version bool
}

// A Flag is an option that takes a value.
type Flag struct {
	Name, Usage string
	Value       *string
	IsPath      bool
}

// Flags lists the options that take a value. The flag package is not used
// because it exits with status 2, which agents read as a deliberate block.
func (o *Options) Flags() []Flag {
	return []Flag{
		{"home", "state `directory`, overriding AGENTAUDIT_HOME", &o.Home, true},
		{"socket", "`path` of a local collector's socket", &o.Socket, true},
		{"url", "https `address` of a remote collector", &o.URL, false},
		{"token-file", "`file` that holds the bearer token for --url", &o.TokenFile, true},
		{"token-env", "environment `variable` that holds the bearer token (default " + TokenVariable + ")", &o.TokenEnv, false},
		{"ca-file", "`file` of PEM certificates to trust for --url", &o.CAFile, true},
		{"cert-file", "`file` of the client certificate, for mutual TLS", &o.CertFile, true},
		{"key-file", "`file` of the client certificate's private key", &o.KeyFile, true},
		{"timeout", "`duration` to wait for the collector (default 5s)", &o.Timeout, false},
	}
}

// Args returns the command line that Parse turns back into o.
func (o *Options) Args() []string {
	args := []string{o.Agent}
	if o.Event != "" {
		args = append(args, o.Event)
	}
	for _, f := range o.Flags() {
		if *f.Value != "" {
			args = append(args, "--"+f.Name, *f.Value)
		}
	}
	if o.FailOpen {
		args = append(args, "--fail-open")
	}
	return args
}

// Parse reads a command line and the environment. It continues after an error, so that the hook can still
// respond in the agent's format.
func Parse(args []string) (*Options, error) {
	o := new(Options)
	var parseErrs error
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--fail-open":
			o.FailOpen = true
		case arg == "--drain":
			o.drain = true
		case arg == "--help" || arg == "-h":
			o.help = true
		case arg == "--version":
			o.version = true
		case strings.HasPrefix(arg, "-"):
			name, value, joined := strings.Cut(arg, "=")
			target := o.lookupFlag(name)
			if target != nil && !joined && i+1 < len(args) {
				i++
				value = args[i]
			}
			if target == nil || value == "" {
				parseErrs = errors.Join(parseErrs, errors.New("option "+name+" is unknown or has no value"))
			} else {
				*target = value
			}
		case o.Agent == "" && protocol.ValidName(arg):
			o.Agent = arg
		case o.Event == "" && protocol.ValidName(arg):
			o.Event = arg
		default:
			parseErrs = errors.Join(parseErrs, errors.New("unexpected argument "+arg))
		}
	}
	return o, errors.Join(parseErrs, o.Complete())
}

func (o *Options) lookupFlag(name string) *string {
	for _, f := range o.Flags() {
		if name == "--"+f.Name {
			return f.Value
		}
	}
	return nil
}

// Complete applies the environment variables and validates o. A collector on the command line takes
// precedence over the environment.
func (o *Options) Complete() error {
	if o.Home == "" && o.Socket == "" && o.URL == "" {
		o.URL = os.Getenv(URLVariable)
	}
	if o.URL != "" {
		o.URL = strings.TrimRight(o.URL, "/")
		if o.TokenFile == "" && o.TokenEnv == "" {
			o.TokenFile = os.Getenv(TokenFileVariable)
		}
		if o.CAFile == "" {
			o.CAFile = os.Getenv(CAFileVariable)
		}
	}
	switch {
	case o.URL != "" && o.Socket != "":
		return errors.New("--url and --socket are mutually exclusive")
	case o.URL != "" && !strings.HasPrefix(o.URL, "https://"):
		return errors.New("the collector's URL must start with https://, so that payloads and tokens are never sent in plaintext")
	case o.URL == "" && o.TokenFile+o.TokenEnv+o.CAFile+o.CertFile+o.KeyFile != "":
		return errors.New("token and certificate options require --url")
	case o.TimeoutDuration() <= 0:
		return errors.New("--timeout must be a positive duration such as 5s")
	}
	return nil
}

// TimeoutDuration returns the timeout, or zero if it is not a duration.
func (o *Options) TimeoutDuration() time.Duration {
	if o.Timeout == "" {
		return DefaultTimeout
	}
	timeout, _ := time.ParseDuration(o.Timeout)
	return timeout
}

// HomeDir returns the state directory of the user's own collector.
func (o *Options) HomeDir() (string, error) {
	if o.Home != "" {
		return filepath.Abs(o.Home)
	}
	return statedir.Dir()
}

// Address returns the collector's URL, or the path of its socket. A packaged
// system collector takes precedence over the user's default one, even while it is down.
func (o *Options) Address() (string, error) {
	switch {
	case o.URL != "":
		return o.URL, nil
	case o.Socket != "":
		return filepath.Abs(o.Socket)
	case o.Home == "" && os.Getenv(statedir.EnvVar) == "":
		if _, err := os.Stat(filepath.Dir(protocol.SystemSocket)); err == nil {
			return protocol.SystemSocket, nil
		}
	}
	dir, err := o.HomeDir()
	return filepath.Join(dir, statedir.Socket), err
}

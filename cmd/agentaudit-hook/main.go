// Command agentaudit-hook is run by an agent at each hook event. It reads the payload from standard input
// and writes the response, in the agent's format, to standard output.
package main

import (
	"os"

	"github.com/agentaudit/agentaudit/internal/hook/client"
)

func main() {
	options, parseErr := client.Parse(os.Args[1:])
	hook := client.Hook{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if options.URL != "" {
		hook.Remote = selectRemoteTransport()
	}
	os.Exit(hook.Run(options, parseErr))
}

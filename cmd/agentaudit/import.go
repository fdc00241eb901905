package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentaudit/agentaudit/internal/cli/importlog"
	"github.com/agentaudit/agentaudit/internal/collector/server"
	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/registry"
	"github.com/agentaudit/agentaudit/internal/hook/client"
	"github.com/agentaudit/agentaudit/internal/hook/protocol"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
	"github.com/agentaudit/agentaudit/internal/platform/termescape"
	"github.com/agentaudit/agentaudit/internal/platform/textfile"
)

func newImportCommand() *cobra.Command {
	var names []string
	for _, f := range registry.All {
		names = append(names, f.Name)
	}
	return &cobra.Command{
		Use:   "import FORMAT FILE...",
		Short: "Record the events in files, through the running collector",
		Long: "Import sends files to the running collector and returns once they are committed.\n" +
			"The file - is standard input. A file that is imported again keeps its ids, so\nreaders show it once.\n\n" +
			"Formats: " + strings.Join(names, ", "),
		Args:      cobra.MinimumNArgs(2),
		ValidArgs: names,
		RunE: func(cmd *cobra.Command, args []string) error {
			return importFiles(cmd, args[0], args[1:])
		},
	}
}

// unpackers are for rotated logs, which would be recorded for good as unreadable lines.
var unpackers = map[string]string{".gz": "gzip -dc", ".zst": "zstd -dc", ".xz": "xz -dc", ".bz2": "bzip2 -dc", ".zip": "unzip -p"}

func importFiles(cmd *cobra.Command, format string, files []string) error {
	f, err := registry.Lookup(format)
	if err != nil {
		return err
	}
	// What is imported cannot be taken back, so a slip in any name stops all of it.
	for _, name := range files {
		if info, err := os.Stat(name); name != "-" && err != nil {
			return err
		} else if err == nil && info.IsDir() {
			return fmt.Errorf("%s is a folder: name the files in it", name)
		}
		if unpack := unpackers[strings.ToLower(filepath.Ext(name))]; unpack != "" {
			return fmt.Errorf("%s is compressed: use `%s FILE | agentaudit import %s -`", name, unpack, format)
		}
		if err := checkFormat(f, name); err != nil {
			return err
		}
	}
	socket, err := new(client.Options).Address()
	if err != nil {
		return err
	}
	unreadable, untimed := 0, 0
	for _, name := range files {
		summary, err := importFile(cmd.Context(), socket, f, name)
		shown := termescape.Escape(name)
		for _, p := range summary.Problems {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s:%d: %s\n", shown, p.Line, termescape.Escape(p.Cause))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s: %d recorded, %d unreadable\n", shown, summary.Inputs-summary.Unreadable, summary.Unreadable)
		unreadable, untimed = unreadable+summary.Unreadable, untimed+summary.Warnings
	}
	if unreadable > 0 {
		return failf("%d not readable as %s, and recorded as such", unreadable, format)
	}
	if untimed > 0 {
		return failf("%d recorded without their own time, and marked with agentaudit.invalid_time", untimed)
	}
	return nil
}

// checkFormat rejects a file whose every line would be permanently recorded as unreadable or without its time.
func checkFormat(f *format.Format, name string) error {
	const sampleCount = 20
	if info, err := os.Stat(name); err != nil || name == "-" || !info.Mode().IsRegular() {
		return nil // A pipe can be read only once.
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	batch := format.Batch{Format: f, Kinds: pipeline.ImportKinds, State: new(format.State)}
	var first error
	count := 0
	for frame, err := range f.Frame(textfile.NewReader(file)) {
		if err != nil {
			return err
		}
		batch.Inputs = []format.RawInput{{Frame: frame}}
		_, result := format.Decode(batch)
		if result.Warnings != nil {
			return fmt.Errorf("%s:%d: %w. Nothing was imported: correct the times, or give the file as standard input to record it without them",
				name, frame.Line, result.Warnings[0].Cause)
		} else if result.Unreadable == nil {
			break
		}
		first = cmp.Or(first, result.Unreadable[0].Cause)
		if count++; count == sampleCount {
			return fmt.Errorf("%s does not look like %s, so nothing was imported: none of its first %d inputs is readable (the first: %w). "+
				"Check the format, or give the file as standard input to record it all the same", name, f.Name, sampleCount, first)
		}
	}
	return nil
}

// registerImport returns the salt for the ids of file's untimed inputs. It does not move file's offset.
func registerImport(f *format.Format, file *os.File) (salt string, err error) {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return "", err
	}
	var inputs [][]byte
	for frame, err := range f.Frame(textfile.NewReader(io.NewSectionReader(file, 0, info.Size()))) {
		if err != nil {
			return "", err
		}
		_, sum := format.NewHashedInput(frame, []byte(f.Name))
		inputs = append(inputs, sum)
		if len(inputs) == importlog.PrefixLength {
			break
		}
	}
	getDirectory := statedir.Dir
	if os.Geteuid() == 0 {
		getDirectory = statedir.UserDir // Root must not write into a service user's directory.
	}
	directory, err := getDirectory()
	if err != nil {
		return "", err
	}
	return importlog.Register(filepath.Join(directory, "imports"), file, inputs)
}

func importFile(ctx context.Context, socket string, format *format.Format, name string) (summary server.Summary, err error) {
	file, salt := os.Stdin, ""
	if name != "-" {
		if file, err = os.Open(name); err != nil {
			return summary, err
		}
		defer file.Close()
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return summary, fmt.Errorf("no collector answers (%w): start it, or set %s to its state directory", err, statedir.EnvVar)
	}
	defer conn.Close()
	if name != "-" {
		if salt, err = registerImport(format, file); err != nil {
			return summary, fmt.Errorf("logging the import: %w", err)
		}
	}
	client := http.Client{Transport: &http.Transport{
		DialContext:     func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		WriteBufferSize: 64 << 10,
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://collector"+protocol.PathImport+format.Name, io.NopCloser(textfile.NewReader(file)))
	if err != nil {
		return summary, err
	}
	request.Header.Set(server.HeaderIDSalt, salt)
	const retry = "; import the file again, and what was committed is shown once"
	response, err := client.Do(request)
	if err != nil {
		return summary, fmt.Errorf("the collector broke off, and its log says why (%w)"+retry, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&summary); err != nil {
		return summary, fmt.Errorf("the collector answered %s", response.Status)
	}
	if summary.Error != "" && summary.Inputs > 0 {
		return summary, fmt.Errorf("after %d inputs: %s"+retry, summary.Inputs, summary.Error)
	} else if summary.Error != "" {
		return summary, errors.New(summary.Error)
	}
	return summary, nil
}

package signing

import (
	"fmt"
	"strings"

	"github.com/agentaudit/agentaudit/internal/platform/textfile"
)

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ReadTrusted loads a trusted-keys file: a public key on each line, # for comments.
func ReadTrusted(path string) ([]PublicKey, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("trusted keys: %w", err)
	}
	var trusted []PublicKey
	for i, line := range strings.Split(lineBreaks.Replace(string(data)), "\n") {
		line, _, _ = strings.Cut(line, "#")
		// Concatenated files contain byte order marks after the first line.
		if line = strings.Trim(line, " \t\u00a0"+textfile.BOM); line == "" {
			continue
		}
		key, err := ParsePublicKey(line)
		if err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, i+1, err)
		}
		trusted = append(trusted, key)
	}
	if len(trusted) == 0 {
		return nil, fmt.Errorf("%s holds no key: add the line that `agentaudit keys` prints on each collector", path)
	}
	return trusted, nil
}

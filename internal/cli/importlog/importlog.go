// Package importlog distinguishes a file that is imported again from another file
// that starts with the same inputs. Input ids derive from content, so they cannot.
package importlog

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/agentaudit/agentaudit/internal/platform/atomicfile"
	"github.com/agentaudit/agentaudit/internal/platform/fileid"
)

// PrefixLength is how many leading inputs Register compares.
const PrefixLength = 64

// An entry describes a file at its latest import.
type entry struct {
	PathSum string `json:"path_sha256"`
	FileID  string `json:"file_id"`
	// Sum is the hash of the first InputCount inputs.
	InputCount int    `json:"input_count"`
	Sum        string `json:"sha256"`
	Salt       string `json:"salt"`
}

// Register logs an import of file in directory, and returns the salt for the ids of
// its untimed inputs. inputs holds the hashes of the first PrefixLength inputs.
//
// A file keeps its salt while it only grows, and keeps either its path or its inode.
// The first file to start with an input has the empty salt, as standard input does.
func Register(directory string, file *os.File, inputs [][]byte) (salt string, err error) {
	if len(inputs) == 0 {
		return "", nil
	}
	current := entry{InputCount: len(inputs), Sum: hashParts(inputs)}
	if current.FileID, err = fileid.Get(file); err != nil {
		return "", err
	}
	path, err := filepath.Abs(file.Name())
	if err != nil {
		return "", err
	}
	current.PathSum = hashParts([][]byte{[]byte(path)}) // A path need not be UTF-8.
	logPath := filepath.Join(directory, hashParts(inputs[:1])+".json")
	for {
		entries, err := readEntries(logPath)
		if err != nil {
			return "", err
		}
		write := atomicfile.Replace
		if index := findEntry(entries, current, inputs); index >= 0 {
			current.Salt = entries[index].Salt
			entries[index] = current
		} else if len(entries) > 0 {
			current.Salt = rand.Text()
			entries = append(entries, current)
		} else {
			// Of two concurrent imports, only one may get the empty salt.
			entries, write = []entry{current}, atomicfile.Create
		}
		text, err := json.Marshal(entries)
		if err != nil {
			return "", err
		}
		if err := write(logPath, text); !errors.Is(err, fs.ErrExist) {
			return current.Salt, err
		}
	}
}

// findEntry prefers the inode: after a rotation, the path belongs to another file.
func findEntry(entries []entry, current entry, inputs [][]byte) int {
	isPrefix := func(e entry) bool {
		return uint(e.InputCount) <= uint(len(inputs)) && e.Sum == hashParts(inputs[:e.InputCount])
	}
	if index := slices.IndexFunc(entries, func(e entry) bool { return e.FileID == current.FileID && isPrefix(e) }); index >= 0 {
		return index
	}
	return slices.IndexFunc(entries, func(e entry) bool { return e.PathSum == current.PathSum && isPrefix(e) })
}

func readEntries(path string) (entries []entry, err error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if json.Unmarshal(text, &entries) != nil || len(entries) == 0 {
		return nil, fmt.Errorf("%s is not a list of imported files: delete it and import again", path)
	}
	return entries, nil
}

func hashParts(parts [][]byte) string {
	sum := sha256.Sum256(slices.Concat(parts...))
	return hex.EncodeToString(sum[:16])
}

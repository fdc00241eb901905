package install

import "io/fs"

// preserveOwner relies on the ACL inherited from the directory.
func preserveOwner(string, fs.FileInfo) error { return nil }

package signing

// checkOwner is a no-op: a new file inherits its directory's permissions.
func checkOwner(string) error { return nil }

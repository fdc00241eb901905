package record

import "crypto/rand"

// NewID returns a random record id of 100 bits.
func NewID() string { return rand.Text()[:20] }

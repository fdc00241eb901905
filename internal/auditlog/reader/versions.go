package reader

import (
	"bytes"
	"context"

	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/storage"
)

// IsShadowed reports whether a newer version differs from the original. An identical version is the
// result of a writer's retry.
func (r *Reader) IsShadowed(ctx context.Context, o storage.Object) (bool, error) {
	var original []byte
	for _, newer := range o.Newer {
		if newer.Size != o.Size {
			return true, nil
		}
		data, err := r.Store.Read(ctx, newer, segment.MaxObject)
		if err == nil && original == nil {
			original, err = r.Store.Read(ctx, o, segment.MaxObject)
		}
		if err != nil || !bytes.Equal(data, original) {
			return true, err
		}
	}
	return false, nil
}

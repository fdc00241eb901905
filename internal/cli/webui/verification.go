package webui

import (
	"net/http"
	"sync"
	"time"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/auditlog/verify"
)

type verification struct {
	Checked time.Time      `json:"checked"`
	Report  *verify.Report `json:"report"`
	Bases   []verify.Basis `json:"bases"`
}

// A verificationCache serializes verifications, since each reads the whole store, and caches the
// latest.
type verificationCache struct {
	mu   sync.Mutex
	last *verification
}

// getVerification returns the cached verification, unless the request has the parameter "refresh".
func (s *Server) getVerification(r *http.Request, _ query.Query) (any, query.Result, error) {
	v := &s.verifications
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.last == nil || r.URL.Query().Has("refresh") {
		v.last = nil
		now := time.Now()
		report, err := verify.CheckStore(r.Context(), s.Evidence, s.Verify)
		if err != nil {
			return nil, query.Result{}, err
		}
		v.last = &verification{now, report, report.Bases()}
	}
	return v.last, query.Result{}, nil
}

package query

// DecisionAsserted reports whether the sender asserts the record's decision, which the collector
// neither made nor can verify. Policy never evaluates a delayed call, so a delayed record's decision
// is asserted even without the "asserted" member.
func (r *Record) DecisionAsserted() bool {
	return r.Decision != "" && (r.Decision.Raw("asserted") == "true" || r.Via.Raw("delayed") == "true")
}

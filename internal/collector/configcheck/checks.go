package configcheck

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/collector/clientauth"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

var (
	// ingestReceivers acknowledge raw input, so they need all of requiredProcessors.
	ingestReceivers = []string{"agent_hook", "gateway_log", "host_event"}
	// processorOrder is the only safe order of our processors.
	processorOrder     = []string{"claims", "identity", "correlate", "policy", "redact", "hashchain"}
	requiredProcessors = []string{"claims", "identity", "redact", "hashchain"}
	// synchronousProcessors are the stock processors that pass a batch to the next consumer before they return.
	synchronousProcessors = []string{"memory_limiter", "filter", "transform"}
)

// Check returns an error that lists each unsafe setting and its fix, or nil.
func (c Config) Check() error {
	var problems []error
	journals := map[string]string{}
	for _, p := range c.listPipelines() {
		report := func(format string, args ...any) {
			problems = append(problems, fmt.Errorf("pipeline %s: %s", p.name, fmt.Sprintf(format, args...)))
		}
		switch {
		case findID(p.receivers, ingestReceivers...) != "" || findID(p.processors, processorOrder...) != "":
			c.checkOrder(p, report)
			c.checkPolicyInput(p, report)
			c.checkStockReceivers(p, report)
			checkSegmentExporters(p, report)
			c.checkEdgeName(p, report)
			c.checkKafkaSizes(p, report)
		case findID(p.exporters, "worm") != "":
			c.checkWriter(p, report)
		case findID(p.receivers, "worm") != "":
			checkWormReceiver(p, report)
		default:
			continue // The pipeline is unrelated to the evidence.
		}
		c.checkReceivers(p, report)
		c.checkAuthenticators(p, report)
		c.checkQueues(p, report)

		if id := findID(p.processors, "hashchain"); id != "" {
			dir := c.Get("processors", id, "directory").Str()
			if other, inUse := journals[dir]; inUse {
				report("%s uses the same journal as pipeline %s, and two writers would fork it: put all receivers in one pipeline", id, other)
			}
			journals[dir] = p.name
		}
	}
	if problems = append(problems, c.checkUnusedReceivers()...); len(problems) > 0 {
		return fmt.Errorf("unsafe configuration:\n%w", errors.Join(problems...))
	}
	return nil
}

// checkUnusedReceivers detects a merge of gateways.yaml and host.yaml: the later
// list of receivers replaces the earlier one, whose source would not be recorded.
func (c Config) checkUnusedReceivers() (problems []error) {
	var used []string
	for _, p := range c.listPipelines() {
		used = append(used, p.receivers...)
	}
	other := map[string]string{"gateway_log": "host_event", "host_event": "gateway_log"}
	for id := range c.Get("receivers").Members() {
		if componentType := parseType(id); other[componentType] != "" && findID(used, componentType) == "" && findID(used, other[componentType]) != "" {
			problems = append(problems, fmt.Errorf("receiver %s is in no pipeline, since a later file's list of receivers replaces "+
				"an earlier one's: list them all under service::pipelines::logs::receivers in a last file", id))
		}
	}
	return problems
}

type reportFunc func(format string, args ...any)

func (c Config) checkOrder(p pipeline, report reportFunc) {
	orderHint := "the order is [" + strings.Join(processorOrder, ", ") + "], where correlate and policy are optional"
	for _, componentType := range requiredProcessors {
		if findID(p.processors, componentType) == "" {
			report("the %s processor is missing, so input would be acknowledged without being safely stored: %s", componentType, orderHint)
			return
		}
	}
	lastIndex, lastID := -1, ""
	for _, id := range p.processors {
		switch index := slices.Index(processorOrder, parseType(id)); {
		case index >= 0 && index <= lastIndex:
			report("%s comes after %s, which is unsafe: %s", id, lastID, orderHint)
		case index >= 0:
			lastIndex, lastID = index, id
		case !slices.Contains(synchronousProcessors, parseType(id)):
			report("%s may acknowledge records before they are committed: remove it", id)
		case lastIndex >= slices.Index(processorOrder, "redact"):
			report("%s comes after %s, where it could undo redaction or lose records: move it before redact", id, lastID)
		case parseType(id) != "memory_limiter" && strings.EqualFold(c.Get("service", "telemetry", "logs", "level").Str(), "debug"):
			report("at log level debug, %s writes records to the collector's log before they are redacted: use level info", id)
		}
	}
}

func (c Config) checkWriter(p pipeline, report reportFunc) {
	worm := findID(p.exporters, "worm")
	for _, id := range p.receivers {
		if !c.identifiesSenders(id) && c.Get("exporters", worm, "trusted_keys").Str() == "" {
			report("receiver %s does not identify its senders, so one could write another's chains: set trusted_keys on %s", id, worm)
		}
	}
	for _, id := range p.processors {
		if parseType(id) != "memory_limiter" {
			report("%s precedes the worm exporter, which accepts only sealed segments, unmodified: remove it", id)
		}
	}
}

// identifiesSenders reports whether the worm exporter receives the identity of each sender from receiver id.
func (c Config) identifiesSenders(id string) bool {
	for protocol, listener := range c.Get("receivers", id, "protocols").Members() {
		hasCertificate := protocol == "grpc" && listener.Get("tls", "client_ca_file").Str() != ""
		if !hasCertificate && parseType(listener.Get("auth", "authenticator").Str()) != "oidc" {
			return false
		}
	}
	return parseType(id) == "otlp"
}

func (c Config) checkReceivers(p pipeline, report reportFunc) {
	for _, id := range p.receivers {
		if _, key := c.mergeClaimsFields(id); key != "" && slices.Contains(ingestReceivers, parseType(id)) {
			report("receiver %s decodes each input once, but its pipelines' claims processors have different values for fields::%s: use one value", id, key)
		}
		switch r := c.Get("receivers", id); parseType(id) {
		case "otlp":
			for protocol, listener := range r.Get("protocols").Members() {
				if !requiresAuthentication(listener) {
					report("receiver %s (%s) %v", id, protocol, clientauth.ErrNoAuth)
				}
			}
		case "kafka":
			marking := r.Get("message_marking")
			if !marking.Get("after").Bool() || marking.Get("on_error").Bool() || marking.Get("on_permanent_error").Bool() {
				report("receiver %s marks messages as read before they are stored: set message_marking to "+
					"{after: true, on_error: false, on_permanent_error: false}", id)
			}
			if !r.Get("error_backoff", "enabled").Bool() {
				report("receiver %s would stop permanently at the store's first outage: set error_backoff::enabled to true", id)
			}
			if r.Get("initial_offset").Str() != "earliest" {
				report("receiver %s would skip what was sent before its first start: set initial_offset to earliest", id)
			}
		}
	}
}

// checkAuthenticators detects undefined authenticators, which pass `validate` and fail the start.
func (c Config) checkAuthenticators(p pipeline, report reportFunc) {
	var check func(id string, settings jsonvalue.Value)
	check = func(id string, settings jsonvalue.Value) {
		if name := settings.Get("auth", "authenticator").Str(); name != "" && !slices.Contains(ParseList(c.Get("service", "extensions")), name) {
			report("the authenticator %s of %s is not running: define it under extensions, and list it in service::extensions", name, id)
		}
		for _, inner := range settings.Members() {
			check(id, inner)
		}
	}
	for _, id := range p.receivers {
		check(id, c.Get("receivers", id))
	}
	for _, id := range p.exporters {
		check(id, c.Get("exporters", id))
	}
}

// checkSegmentExporters requires an exporter that persists sealed segments.
func checkSegmentExporters(p pipeline, report reportFunc) {
	if findID(p.exporters, "worm", "otlp", "otlp_grpc", "otlphttp", "otlp_http", "kafka") == "" {
		report("no exporter persists the sealed segments, but the journal would be trimmed: add worm, or otlp or kafka to a writer")
	}
}

// checkEdgeName must fail before the first start: a chain cannot be renamed, and
// one that the writers reject blocks all later chains.
func (c Config) checkEdgeName(p pipeline, report reportFunc) {
	chain := findID(p.processors, "hashchain")
	if name := c.Get("processors", chain, "collector"); chain == "" || name.IsSet() && name.Text() != "" {
		return
	}
	for _, id := range p.exporters {
		if (parseType(id) == "otlp" || parseType(id) == "otlp_grpc") && c.Get("exporters", id, "tls", "cert_file").Str() != "" {
			report("writers accept only the name in the client certificate, but %s would generate a name: "+
				"set its collector to that name (AGENTAUDIT_NAME in edge.yaml)", chain)
		}
	}
}

func checkWormReceiver(p pipeline, report reportFunc) {
	for _, id := range p.processors {
		if !slices.Contains(synchronousProcessors, parseType(id)) {
			report("%s may move the worm receiver's cursor before records are delivered: remove it", id)
		}
	}
}

func (c Config) checkQueues(p pipeline, report reportFunc) {
	for _, id := range p.exporters {
		if parseType(id) == "worm" || parseType(id) == "debug" {
			continue
		}
		e := c.Get("exporters", id)
		queue := e.Get("sending_queue")
		isEnabled := queue.Get("enabled").Text() != "false" && (queue.IsSet() || !c.hasDefaults)
		if isEnabled && (!queue.Get("wait_for_result").Bool() || queue.Get("storage").IsSet()) {
			report("the queue of exporter %s acknowledges records before they are delivered: set sending_queue::enabled to false", id)
		}
		if acks := e.Get("producer", "required_acks").Text(); parseType(id) == "kafka" && acks != "all" && acks != "-1" {
			report("exporter %s does not wait for Kafka's replicas: set producer::required_acks to all", id)
		}
	}
}

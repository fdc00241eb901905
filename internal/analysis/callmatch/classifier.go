package callmatch

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A Program is an execution in an agent's process tree whose record has no call id.
type Program struct {
	*Observation
	// Call is the matching call. If Call, Housekeeping and Unexplained are all unset, the program belongs
	// to one of several calls.
	Call                      *Call
	Housekeeping, Unexplained bool
	// SideEffect describes a housekeeping program's network connection or file modification, and
	// SideEffectRef is its record.
	SideEffect    string
	SideEffectRef *Observation
	// UserData is reserved for the caller.
	UserData any

	isHousekeepingProgram bool
	// process is nil if the program is known to belong to a tool call.
	process *process
}

// A Classifier distinguishes an agent's housekeeping from programs that a hook should have reported.
// docs/investigate.md gives the rules. Pass it each record in time order, after its Tracker.
type Classifier struct {
	tracker          *Tracker
	onClassified     func(*Program)
	expectedPrograms []string
	sessions         *simplelru.LRU[query.SessionKey, *agentState]
	processes        *simplelru.LRU[processID, *process]
	// startupPrograms are classified in Finish, since that depends on whether a prompt follows.
	startupPrograms []*Program
	// hasExitEvents is set once a source has reported a process exit.
	hasExitEvents bool
}

// An agentState is the state of a session's agent process.
type agentState struct {
	cwd, program string
	// startup is nil after the first prompt or tool call.
	startup        *startupPhase
	firstShellCall *Call
}

// A startupPhase is the period in which an agent starts its servers and runs its startup hooks.
type startupPhase struct {
	// hasSessionStart is set if the session's start was recorded, and prompted if a prompt followed.
	hasSessionStart, prompted bool
	sessionEnd                time.Time
}

type processID struct{ host, pid string }

type process struct {
	// root is the ancestor that is a direct child of the agent, or the process itself.
	root    *process
	startup *startupPhase
	// allowlisted is inherited by child processes. call is the call that started the process, if known.
	allowlisted bool
	call        *Call
	exited      time.Time
	program     *Program
}

// NewClassifier returns a Classifier that calls onClassified once for each program, after a delay. The
// expected programs and their descendants are classified as housekeeping.
func NewClassifier(tracker *Tracker, onClassified func(*Program), expected ...string) *Classifier {
	classifier := &Classifier{tracker: tracker, onClassified: onClassified}
	for _, name := range expected {
		classifier.expectedPrograms = append(classifier.expectedPrograms, ProgramName(name))
	}
	// NewLRU only rejects a size below 1.
	classifier.sessions, _ = simplelru.NewLRU[query.SessionKey, *agentState](maxBuffered, nil)
	classifier.processes, _ = simplelru.NewLRU[processID, *process](maxBuffered, nil)
	return classifier
}

func (classifier *Classifier) getAgentState(id query.SessionKey) *agentState {
	s, ok := classifier.sessions.Get(id)
	if !ok {
		s = &agentState{startup: &startupPhase{}}
		classifier.sessions.Add(id.Clone(), s)
	}
	return s
}

// AddAgentRecord processes an agent record and its call, which may be nil.
func (classifier *Classifier) AddAgentRecord(r *query.Record, call *Call) {
	s := classifier.getAgentState(r.SessionKey())
	if s.cwd == "" {
		s.cwd = strings.Clone(r.Where.Text("cwd"))
	}
	switch {
	case call != nil:
		if s.startup = nil; s.firstShellCall == nil && call.Shell && call.Outcome != Denied {
			s.firstShellCall = call
		}
	case r.Event == schema.SessionEnd:
		if s.startup != nil {
			s.startup.sessionEnd = r.Time()
		}
		// A resumed session has a new startup phase.
		*s = agentState{startup: &startupPhase{}, program: s.program}
	case s.startup == nil:
	case r.Event == schema.SessionStart:
		s.startup.hasSessionStart = true
	case r.Event == schema.BeforePromptSubmit:
		s.startup.prompted, s.startup = true, nil
	}
}

// AddHostRecord processes a host record. It returns a Program if one will be passed to onClassified,
// or nil.
func (classifier *Classifier) AddHostRecord(r *query.Record) *Program {
	classifier.hasExitEvents = classifier.hasExitEvents || r.Event == schema.HostProcessExit
	switch role := r.Attributes.Text(schema.ProcessRole); {
	case role == schema.RoleHook || role == "" && r.Session() == "":
	case role == schema.RoleAgent:
		if s := classifier.getAgentState(r.SessionKey()); s.program == "" {
			s.program = strings.Clone(r.Attributes.Text("process.executable.path"))
		}
	case role != schema.RoleTool && r.CallID() == "":
		return classifier.addHelperRecord(r)
	case r.Event != schema.HostBeforeProgramExecution:
	case r.CallID() != "":
		classifier.tracker.ConfirmExecution(r)
	default:
		return classifier.observeProgram(r, nil)
	}
	return nil
}

func (classifier *Classifier) observeProgram(r *query.Record, p *process) *Program {
	program := &Program{Observation: classifier.tracker.AddObservation(r), process: p}
	program.Observation.UserData = program
	return program
}

func (classifier *Classifier) addHelperRecord(r *query.Record) *Program {
	id, s := processID{r.Host(), r.What.Text("process_id")}, classifier.getAgentState(r.SessionKey())
	p, known := classifier.processes.Get(id)
	executes := r.Event == schema.HostBeforeProgramExecution
	if r.Event == schema.HostProcessCreation || executes && (!known || !p.exited.IsZero()) {
		p, known = classifier.newProcess(r, s), true
		classifier.processes.Add(processID{strings.Clone(id.host), strings.Clone(id.pid)}, p)
	}
	switch {
	case !known || IsRejected(r):
	case executes:
		p.program = classifier.observeProgram(r, p)
		p.program.isHousekeepingProgram = IsHousekeepingProgram(p.program.Name) || p.program.Name == s.program && s.program != ""
		p.allowlisted = p.allowlisted || slices.Contains(classifier.expectedPrograms, ProgramName(p.program.Name))
		return p.program
	case r.Event == schema.HostProcessExit:
		p.exited = r.Time()
	case p.program != nil && p.program.isHousekeepingProgram && p.program.SideEffect == "":
		if p.program.SideEffect = describeSideEffect(r, s.cwd); p.program.SideEffect != "" {
			p.program.SideEffectRef = NewObservation(r)
		}
	}
	return nil
}

func (classifier *Classifier) newProcess(r *query.Record, s *agentState) *process {
	pid := cmp.Or(r.What.Text("parent_process_id"), r.Attributes.Text("process.parent_pid"))
	isAgentChild := pid == r.Attributes.Text(schema.AgentPID)
	if parent, ok := classifier.processes.Get(processID{r.Host(), pid}); ok && !isAgentChild {
		return &process{root: parent.root, allowlisted: parent.allowlisted, program: parent.program}
	}
	if isAgentChild && s.program == "" && r.Event == schema.HostProcessCreation {
		s.program = strings.Clone(r.Attributes.Text("process.executable.path"))
	}
	p := &process{startup: s.startup}
	p.root = p
	if r.Attributes.Raw(schema.ProcessRole) == "" {
		return p
	}
	// An agent runs the user's shell profile before its first command. An MCP server that started before
	// the first record may run programs for an open call.
	p.allowlisted = s.firstShellCall != nil && s.firstShellCall.Host == nil && s.firstShellCall.End.IsZero() ||
		!isAgentChild && slices.ContainsFunc(classifier.tracker.OpenCalls(r.SessionKey()), func(c *Call) bool { return c.MCP })
	return p
}

// describeSideEffect describes a network connection or a file modification under cwd, or returns "".
func describeSideEffect(r *query.Record, cwd string) string {
	switch r.Event {
	case schema.HostBeforeNetworkOperation:
		if endpoint := r.What.Text("remote_endpoint"); strings.Contains(endpoint, ":") && r.Attributes.Text("network.transport") != "unix" {
			return "connected to " + endpoint
		}
	case schema.HostBeforeFileModification:
		// Git and the agents store their own state in hidden directories.
		path := r.What.Text("file_path")
		if rest, ok := strings.CutPrefix(path, cwd+"/"); ok && cwd != "" && !strings.Contains("/"+rest[:strings.LastIndexByte(rest, '/')+1], "/.") {
			return "changed " + path
		}
	}
	return ""
}

// ResolveObservation processes the Tracker's result for a host observation.
func (classifier *Classifier) ResolveObservation(s *Observation, call *Call) {
	program := s.UserData.(*Program)
	p := program.process
	if p == nil {
		program.Call = call
		classifier.onClassified(program)
		return
	}
	// Descendants inherit the call, unless only the name of a housekeeping program matched.
	if call != nil && (!program.isHousekeepingProgram || strings.Contains(s.Basis, "arguments")) {
		p.call = call
	}
	program.Call = cmp.Or(call, p.call, p.root.call)
	if start := p.root.startup; start != nil && start.hasSessionStart && !start.prompted && len(classifier.startupPrograms) < maxBuffered {
		classifier.startupPrograms = append(classifier.startupPrograms, program)
		return
	}
	classifier.classifyProgram(program)
}

func (classifier *Classifier) classifyProgram(program *Program) {
	program.Unexplained = classifier.isUnexplained(program)
	program.Housekeeping = program.Call == nil && !program.Unexplained
	classifier.onClassified(program)
}

func (classifier *Classifier) isUnexplained(program *Program) bool {
	p := program.process
	if program.Call != nil || p.allowlisted || program.isHousekeepingProgram && program.SideEffect == "" {
		return false
	}
	// The program belongs to the startup phase if a prompt followed it, or if it outlived the session as a
	// server does.
	s, exited := p.root.startup, p.root.exited
	outlivedSession := classifier.hasExitEvents && exited.IsZero() || s != nil && !s.sessionEnd.IsZero() && exited.After(s.sessionEnd)
	return s == nil || !s.hasSessionStart || !s.prompted && !outlivedSession
}

// Finish classifies the remaining programs. Call it after Tracker.Finish.
func (classifier *Classifier) Finish() {
	for _, program := range classifier.startupPrograms {
		classifier.classifyProgram(program)
	}
}

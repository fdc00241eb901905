package schema

import "slices"

// The draft's events at the host.
const (
	HostProcessCreation              = "host.process_creation"
	HostBeforeProgramExecution       = "host.before_program_execution"
	HostBeforeFileAccess             = "host.before_file_access"
	HostBeforeFileModification       = "host.before_file_modification"
	HostAfterFileOperation           = "host.after_file_operation"
	HostBeforeNetworkOperation       = "host.before_network_operation"
	HostBeforeProcessAccess          = "host.before_process_access"
	HostBeforeMemoryProtectionChange = "host.before_memory_protection_change"
	HostProcessExit                  = "host.process_exit"
)

func listHostEvents() []Event {
	var (
		operation   = requiredClaim("operation", String, Enum)
		path        = optionalClaim("file_path", String, Path).withAttribute("file.path")
		destination = optionalClaim("destination_path", String, Path)
	)
	return numberEvents([]Event{{
		Name: HostProcessCreation, Description: "A process was created.",
		Claims: []Claim{requiredClaim("parent_process_id", Integer, Metadata).withAttribute("process.parent_pid")},
	}, {
		Name: HostBeforeProgramExecution, Description: "A process runs a program.", AllowedActions: Deny,
		Claims: []Claim{optionalClaim("executable_path", String, Metadata).withAttribute("process.executable.path")},
	}, {
		Name: HostBeforeFileAccess, Description: "A process opens or reads a file.", AllowedActions: Deny,
		Claims: []Claim{operation, path},
	}, {
		Name: HostBeforeFileModification, Description: "A process writes, deletes or renames a file.", AllowedActions: Deny,
		Claims: []Claim{operation, path, destination},
	}, {
		Name: HostAfterFileOperation, Description: "A file operation completed.",
		Claims: []Claim{optionalClaim("operation", String, Enum), path, destination},
	}, {
		Name: HostBeforeNetworkOperation, Description: "A process connects, binds or listens.", AllowedActions: Deny,
		Claims: []Claim{optionalClaim("local_endpoint", String, Endpoint), optionalClaim("remote_endpoint", String, Endpoint)},
	}, {
		Name: HostBeforeProcessAccess, Description: "A process accesses another process.", AllowedActions: Deny,
		Claims: []Claim{requiredClaim("target_process_id", Integer, Metadata)},
	}, {
		Name: HostBeforeMemoryProtectionChange, Description: "A process changes the protection of its memory.", AllowedActions: Deny,
		Claims: []Claim{
			optionalClaim("address", Integer, Metadata), optionalClaim("size", Integer, Metadata), optionalClaim("protection", Integer, Metadata),
		},
	}, {
		Name: HostProcessExit, Description: "A process ended.",
	}}, requiredClaim("process_id", Integer, Metadata).withAttribute("process.pid"))
}

func listHostAttributes() []Attribute {
	return slices.Concat(
		newAttributes(Metadata,
			"process.parent_pid", "process.executable.path", "process.args_count", "process.real_user.id",
			"process.real_user.name", "container.id", "network.local.address", "network.local.port",
			"network.peer.address", "network.peer.port"),
		newAttributes(Enum, "network.type"),
		newAttributes(Arguments, "process.command_args"),
		newAttributes(Content, "process.command_line"),
		[]Attribute{
			{"agentaudit.command.truncated", Metadata, "The source truncated the arguments."},
			{"agentaudit.escaped", Metadata, "The values that were not UTF-8, and are percent-encoded."},
			{"agentaudit.host.native_event", Enum, "The source's name for the event, such as a system call."},
			{"agentaudit.host.operation", Enum, "What was done to a socket or to another process."},
			{"agentaudit.host.outcome", Enum, "success, failure, in_progress or blocked. Absent where unknown."},
			{"agentaudit.host.rule", Metadata, "The source's rule, key or policy that selected the event."},
			{"agentaudit.host.seen", Enum, "Whether the source saw the operation before or after it took place."},
			{"agentaudit.inferred", Metadata, "The claims whose paths are inferred from an earlier open of a file descriptor, or from a process id in a nested namespace."},
			{"agentaudit.process.key", Metadata, "Identifies the process on its host, even if pids are reused."},
			{"agentaudit.process.parent_key", Metadata, "The parent's key."},
			{"agentaudit.process.previous_key", Metadata, "The process's key before this execution."},
			{"agentaudit.process.signal", Enum, "The signal that ended the process, or that it sent."},
			{"agentaudit.unresolved", Metadata, "The claims whose paths are relative, truncated or unknown."},
		})
}

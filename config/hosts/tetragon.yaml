# Copy to /etc/tetragon/tetragon.tp.d/agentaudit.yaml, or `kubectl apply -f` it.
# It needs Tetragon 1.6 or later. Executions and exits need no policy.
#
# It reports every process but Tetragon and the collector, and `correlate` keeps the agents' trees.
# Two ways to report less lose events silently:
# - `matchBinaries` with `In` compares the resolved executable, or a script's interpreter. The
#   name on the PATH of an agent that a symbolic link or Node.js starts matches nothing.
# - `rateLimit` compares only a path's length and first 32 bytes, so it drops sibling files.
apiVersion: cilium.io/v1alpha1
kind: TracingPolicy
metadata:
  name: agentaudit
spec:
  kprobes:
    - call: security_file_open
      syscall: false
      args: [{index: 0, type: file}, {index: 0, type: uint32, resolve: f_flags, label: open_flags}]
      selectors:
        - matchBinaries: &others
            - operator: NotIn
              values: [/usr/bin/tetragon, /usr/local/bin/tetragon, /usr/bin/otelcol-agentaudit, /usr/local/bin/otelcol-agentaudit]
    - call: security_path_unlink
      syscall: false
      args: [{index: 0, type: path}, {index: 1, type: dentry}]
      selectors: [{matchBinaries: *others}]
    - call: security_path_rename
      syscall: false
      args: [{index: 0, type: path}, {index: 1, type: dentry}, {index: 2, type: path}, {index: 3, type: dentry}]
      selectors: [{matchBinaries: *others}]
    - call: security_socket_connect
      syscall: false
      args: [{index: 1, type: sockaddr}]
      selectors: [{matchBinaries: *others}]
    - call: sys_ptrace
      syscall: true
      args: [{index: 0, type: int}, {index: 1, type: int}]
      selectors:
        - matchBinaries: *others
          matchArgs: [{index: 0, operator: Equal, values: ["16", "16902"]}] # attach, seize
    - call: sys_kill
      syscall: true
      args: [{index: 0, type: int}, {index: 1, type: int}]
      selectors: [{matchBinaries: *others}]
    - call: sys_mprotect
      syscall: true
      args: [{index: 0, type: size_t}, {index: 1, type: size_t}, {index: 2, type: int}]
      selectors:
        - matchBinaries: *others
          matchArgs: [{index: 2, operator: Mask, values: ["4"]}] # executable
    # The only source of host.after_file_operation: one event for each write on the host.
    # - call: vfs_write
    #   syscall: false
    #   return: true
    #   args: [{index: 0, type: file}]
    #   returnArg: {index: 0, type: int}
    #   selectors: [{matchBinaries: *others}]

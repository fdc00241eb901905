// Resolves the links of /proc, such as /proc/self/fd/3, at the start of a path. This must happen
// before the call returns: by the time the collector reads the event, the descriptor is closed.
#pragma once

enum { TOKEN_MAX = 12, SEPARATORS_MAX = 16, PID_TREE_DEPTH = 4 };

// A token is one component of a path in an event's data.
struct token {
	// end is the offset after it, and number is its value, or -1 if it is not decimal.
	int end, number;
	char text[TOKEN_MAX + 4];
};

#define TOKEN_IS(token, literal) (!bpf_strncmp((token).text, sizeof(literal), literal))

static __always_inline char get_byte(struct event *e, __u32 offset) {
	asm volatile("" : "+r"(offset));
	return e->data[offset & (PARTS * PART_MAX - 1)];
}

// skip_separators returns the offset after any "/" and "./".
__noinline int skip_separators(struct event *e, int offset) {
	for (int i = 0; e && i < SEPARATORS_MAX; i++, offset++) {
		char c = get_byte(e, offset);
		if (c != '/' && (c != '.' || get_byte(e, offset + 1) != '/'))
			break;
	}
	return offset;
}

// next_token advances token by one component. A long one is truncated, and so matches nothing.
__noinline int next_token(struct event *e, struct token *token) {
	if (!e || !token)
		return 0;
	int start = skip_separators(e, token->end), length = 0;
	__builtin_memset(token->text, 0, sizeof(token->text));
	for (; length < TOKEN_MAX; length++) {
		char c = get_byte(e, start + length);
		if (!c || c == '/')
			break;
		token->text[length] = c;
	}
	token->end = start + length;
	unsigned long number = 0;
	// procfs rejects leading zeros.
	int is_decimal = token->text[0] >= (length > 1 ? '1' : '0') && length < 10 &&
	                 bpf_strtoul(token->text, TOKEN_MAX, 10, &number) == length;
	token->number = is_decimal ? number : -1;
	return 1;
}

static __always_inline struct upid *get_upid(struct pid *pid, __u32 level) {
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       level * bpf_core_type_size(struct upid);
}

// find_task returns the task that has the id in the current pid namespace, or 0.
// bpf_task_from_vpid would do this from Linux 6.13.
__noinline __u64 find_task(int id) {
	struct task_struct *task = (void *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);
	struct upid *upid = get_upid(pid, level);
	struct pid_namespace *ns = BPF_CORE_READ(upid, ns);
	if (!bpf_core_field_exists(ns->idr))
		return 0;
	void *entry = BPF_CORE_READ(ns, idr.idr_rt.xa_head);
	for (int i = 0; i < PID_TREE_DEPTH && ((__u64)entry & 3) == XA_NODE_TAG; i++) {
		struct xa_node *node = entry - XA_NODE_TAG;
		__u32 slot = id >> (BPF_CORE_READ(node, shift) & 31) & (XA_SLOTS - 1);
		void **slots = (void *)node + bpf_core_field_offset(struct xa_node, slots);
		bpf_probe_read_kernel(&entry, sizeof(entry), slots + slot);
	}
	// The tree is read without a lock, so the result is checked.
	pid = entry;
	upid = get_upid(pid, level);
	void *link = BPF_CORE_READ(pid, tasks[0].first);
	if (!link || BPF_CORE_READ(upid, nr) != id || BPF_CORE_READ(upid, ns) != ns)
		return 0;
	return (__u64)link - bpf_core_field_offset(struct task_struct, pid_links);
}

// read_owner reads /proc's self, thread-self or PID, and any task/TID after it. It
// returns that task, or 0, and leaves token at the next component.
__noinline __u64 read_owner(struct event *e, struct token *token) {
	if (!e || !token)
		return 0;
	struct task_struct *task = (void *)bpf_get_current_task();
	int id = token->number;
	if (TOKEN_IS(*token, "self"))
		task = BPF_CORE_READ(task, group_leader);
	else if (id < 0 && !TOKEN_IS(*token, "thread-self"))
		return 0;
	next_token(e, token);
	if (TOKEN_IS(*token, "task")) {
		next_token(e, token);
		if ((id = token->number) < 0)
			return 0;
		next_token(e, token);
	}
	if (id < 0)
		return (__u64)task;
	struct task_struct *owner = (void *)find_task(id);
	// Another process's paths mean the same only in one mount namespace, and the
	// caller may have been denied access to them.
	if (BPF_CORE_READ(owner, tgid) != BPF_CORE_READ(task, tgid) &&
	    (e->h.result < 0 ||
	     BPF_CORE_READ(owner, nsproxy, mnt_ns) != BPF_CORE_READ(task, nsproxy, mnt_ns)))
		return 0;
	// /proc may be an outer namespace's, where the id is another task's.
	if (BPF_CORE_READ(task, thread_pid, level))
		e->h.flags |= FLAG_INFERRED_LINK;
	return (__u64)owner;
}

// resolve_link returns the struct path of the link that starts the path at offset, or 0.
// It sets link_length[index] to the number of bytes that name the link.
__noinline __u64 resolve_link(struct event *e, int index, int offset) {
	if (!e || get_byte(e, offset) != '/')
		return 0;
	struct task_struct *task = (void *)bpf_get_current_task();
	struct token token = {.end = offset};
	next_token(e, &token);
	int in_dev = TOKEN_IS(token, "dev");
	if (!in_dev && !TOKEN_IS(token, "proc"))
		return 0;
	next_token(e, &token);
	task = in_dev ? BPF_CORE_READ(task, group_leader) : (void *)read_owner(e, &token);
	if (!task)
		return 0;

	struct fs_struct *fs = BPF_CORE_READ(task, fs);
	const struct path *target = 0;
	if (TOKEN_IS(token, "fd")) {
		next_token(e, &token);
		target = path_of(file_of(task, token.number));
	} else if (in_dev) {
		int fd = TOKEN_IS(token, "stdin")    ? 0
		         : TOKEN_IS(token, "stdout") ? 1
		         : TOKEN_IS(token, "stderr") ? 2
		                                     : -1;
		target = path_of(file_of(task, fd));
	} else if (TOKEN_IS(token, "exe")) {
		target = path_of(BPF_CORE_READ(task, mm, exe_file));
	} else if (fs && TOKEN_IS(token, "cwd")) {
		target = __builtin_preserve_access_index(&fs->pwd);
	} else if (fs && TOKEN_IS(token, "root")) {
		target = __builtin_preserve_access_index(&fs->root);
	}
	if (target)
		e->h.link_length[index & 1] = token.end - offset;
	return (__u64)target;
}

// put_name fills two parts: a name as the program passed it, and the directory or the
// link's target that it starts from.
static __always_inline void put_name(struct event *e, int part, struct task_struct *task, int dir,
                                     __u64 name) {
	int offset = e->h.size;
	char *text = tail(e);
	text[0] = 0;
	put_read(e, part, name ? bpf_probe_read_user_str(text, PART_MAX - 1, (void *)name) : 0);

	struct fs_struct *fs = BPF_CORE_READ(task, fs);
	const struct path *from = __builtin_preserve_access_index(&fs->pwd);
	if (text[0] == '/')
		from =
		    (void *)resolve_link(e, part / 2, offset) ?: __builtin_preserve_access_index(&fs->root);
	else if (dir != AT_FDCWD)
		from = path_of(file_of(task, dir));
	put_path(e, part + 1, from);
}

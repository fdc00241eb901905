// The kernel's half of the sensor. It follows process trees and reports their
// system calls on return, when the outcome is known and the arguments are paged in.
#include "kernel.h"
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include "event.h"
#include "proc.h"

// The kernel lets only programs under a GPL-compatible licence read its memory.
char LICENSE[] SEC("license") = "Dual BSD/GPL";

// 32-bit programs number their calls differently, and use the table's upper half.
enum { CALLS = 512, CGROUP_DEPTH = 16 };

enum shape : __u8 {
	SHAPE_NONE,
	SHAPE_PLAIN,
	SHAPE_OPEN,
	SHAPE_PATHS,
	SHAPE_SOCKET,
	SHAPE_MESSAGE,
	SHAPE_PROTECT,
	SHAPE_TARGET
};

// A call says where a system call has its arguments, counting from 1. 0 is nowhere.
struct call {
	enum shape shape;
	__u8 dir, name, dir2, name2, address;
};

struct settings {
	__u32 self;
	_Bool by_user, by_cgroup, by_program, skip_missing, skip_non_executable;
};

struct name {
	char text[NAME_MAX];
};

const volatile struct settings settings;
__u64 lost_events, lost_processes;

#define MAP(name, kind, entries, key_type, value_type)                                                       \
	struct {                                                                                             \
		__uint(type, BPF_MAP_TYPE_##kind);                                                           \
		__uint(max_entries, entries);                                                                \
		__type(key, key_type);                                                                       \
		__type(value, value_type);                                                                   \
	} name SEC(".maps")

MAP(followed, HASH, 32768, __u32, __u8);
MAP(users, HASH, 256, __u32, __u8);
MAP(cgroups, HASH, 256, __u64, __u8);
MAP(program_files, HASH, 256, struct file_id, __u8);
MAP(program_names, HASH, 512, struct name, __u8);
MAP(calls, ARRAY, 2 * CALLS, __u32, struct call);
// One event for each program, since one can preempt another.
MAP(scratch, PERCPU_ARRAY, 4, __u32, struct event);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} events SEC(".maps");

static __always_inline int follow(__u32 pid) {
	__u8 yes = 1;
	if (pid == settings.self)
		return 0;
	if (bpf_map_update_elem(&followed, &pid, &yes, 0))
		__sync_fetch_and_add(&lost_processes, 1);
	return 1;
}

// watched reports whether the current process is in an agent's tree.
static __always_inline int watched(__u32 pid) {
	if (bpf_map_lookup_elem(&followed, &pid))
		return 1;
	if (settings.by_user) {
		__u32 uid = bpf_get_current_uid_gid();
		if (bpf_map_lookup_elem(&users, &uid))
			return follow(pid);
	}
	for (int level = 0; settings.by_cgroup && level < CGROUP_DEPTH; level++) {
		__u64 id = bpf_get_current_ancestor_cgroup_id(level);
		if (!id)
			break;
		if (bpf_map_lookup_elem(&cgroups, &id))
			return follow(pid);
	}
	return 0;
}

static __always_inline struct event *begin(__u32 kind, struct task_struct *task) {
	struct event *e = bpf_map_lookup_elem(&scratch, &kind);
	if (!e)
		return 0;
	__builtin_memset(&e->h, 0, sizeof(e->h));
	e->h.kind = kind;
	e->h.time = bpf_ktime_get_boot_ns();
	e->h.start = task->group_leader->start_boottime;
	e->h.pid = task->tgid;
	e->h.parent = task->real_parent->tgid;
	e->h.uid = bpf_get_current_uid_gid();
	return e;
}

static __always_inline int submit(struct event *e) {
	if (bpf_ringbuf_output(&events, e, tail(e) - e->data + sizeof(e->h), 0))
		__sync_fetch_and_add(&lost_events, 1);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *ctx) {
	struct task_struct *parent = (void *)ctx[0], *child = (void *)ctx[1];
	__u32 pid = child->tgid;
	if (child->pid != pid)
		return 0;
	if (!watched(parent->tgid)) {
		// The collector may have named this pid just as its last owner ended.
		bpf_map_delete_elem(&followed, &pid);
		return 0;
	}
	struct event *e = follow(pid) ? begin(KIND_FORK, child) : 0;
	if (!e)
		return 0;
	e->h.parent = parent->tgid; // CLONE_PARENT must not let a process disown its child.
	return submit(e);
}

// is_program_name has a frame of its own, since the stack limit applies to a chain of calls.
__noinline int is_program_name(__u64 filename) {
	struct name name = {};
	bpf_probe_read_kernel_str(&name, sizeof(name), (void *)filename);
	return bpf_map_lookup_elem(&program_names, &name) != 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *ctx) {
	struct task_struct *task = (void *)ctx[0];
	struct linux_binprm *exec = (void *)ctx[2];
	struct file_id program = {exec->file->f_inode->i_ino, exec->file->f_inode->i_sb->s_dev};
	if (!watched(task->tgid)) {
		if (!settings.by_program)
			return 0;
		// The name finds scripts, and programs that were upgraded since the start.
		if (!bpf_map_lookup_elem(&program_files, &program) &&
		    !is_program_name((__u64)BPF_CORE_READ(exec, filename)))
			return 0;
		if (!follow(task->tgid))
			return 0;
	}
	struct event *e = begin(KIND_EXEC, task);
	if (!e)
		return 0;
	e->h.program = program;
	if (BPF_CORE_READ(exec, filename) != BPF_CORE_READ(exec, interp))
		e->h.flags |= FLAG_SCRIPT;
	struct fs_struct *fs = BPF_CORE_READ(task, fs);
	put_read(e, 0, bpf_probe_read_kernel_str(tail(e), PART_MAX - 1, exec->filename));
	// A script that is named by a link of /proc has its path in place of the working directory.
	const struct path *script = e->h.flags & FLAG_SCRIPT ? (void *)resolve_link(e, 0, 0) : 0;
	put_path(e, 1, script ?: __builtin_preserve_access_index(&fs->pwd));
	put_path(e, 2, path_of(BPF_CORE_READ(exec, file)));
	put_bytes(e, 3, task->mm->arg_start, task->mm->arg_end - task->mm->arg_start);
	return submit(e);
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *ctx) {
	struct task_struct *task = (void *)ctx[0];
	__u32 pid = task->tgid;
	// Two last threads can both see no one left. The one that deletes reports.
	// watched() would follow the process again for the other, by its user or cgroup.
	if (task->signal->live.counter || bpf_map_delete_elem(&followed, &pid))
		return 0;
	struct event *e = begin(KIND_EXIT, task);
	if (!e)
		return 0;
	e->h.result = task->signal->group_exit_code ?: task->exit_code;
	return submit(e);
}

#define IS_X86 bpf_core_field_exists(((struct pt_regs___x86 *)0)->orig_ax)

static __always_inline void read_args(__u64 *to, void *regs, int narrow) {
	struct pt_regs___x86 *x86 = regs;
	struct pt_regs___arm64 *arm = regs;
	if (!IS_X86) {
		to[0] = arm->orig_x0, to[1] = arm->regs[1], to[2] = arm->regs[2];
		to[3] = arm->regs[3], to[4] = arm->regs[4], to[5] = arm->regs[5];
	} else if (narrow) {
		to[0] = (__u32)x86->bx, to[1] = (__u32)x86->cx, to[2] = (__u32)x86->dx;
		to[3] = (__u32)x86->si, to[4] = (__u32)x86->di, to[5] = (__u32)x86->bp;
	} else {
		to[0] = x86->di, to[1] = x86->si, to[2] = x86->dx;
		to[3] = x86->r10, to[4] = x86->r8, to[5] = x86->r9;
	}
}

static __always_inline __u64 arg(struct event *e, __u32 place, __u64 otherwise) {
	__u64 i = place - 1;
	asm volatile("" : "+r"(i));
	return i < 6 ? e->h.args[i] : otherwise;
}

// The functions below are global so that each is verified once, not once for each
// way of reaching it.

__noinline int first_name(struct event *e, int dir, __u64 name) {
	if (e)
		put_name(e, 0, (void *)bpf_get_current_task(), dir, name);
	return 1;
}

__noinline int second_name(struct event *e, int dir, __u64 name) {
	if (e)
		put_name(e, 2, (void *)bpf_get_current_task(), dir, name);
	return 1;
}

// socket_directory fills the last part with what the path in a sockaddr_un starts from.
__noinline int socket_directory(struct event *e) {
	if (!e)
		return 0;
	struct task_struct *task = (void *)bpf_get_current_task();
	struct fs_struct *fs = BPF_CORE_READ(task, fs);
	*tail(e) = 0; // The path need not end in a NUL.
	e->h.part_end[2] = e->h.size;
	const struct path *target =
	    e->h.size > SUN_PATH_OFFSET ? (void *)resolve_link(e, 1, SUN_PATH_OFFSET) : 0;
	put_path(e, 3, target ?: __builtin_preserve_access_index(&fs->pwd));
	return 1;
}

// opened and networked return whether the event is worth reporting.
static __always_inline int opened(struct event *e, struct task_struct *task, struct call *call) {
	// openat2 keeps its flags behind a pointer.
	if (call->address)
		bpf_probe_read_user(&e->h.args[2], sizeof(__u64), (void *)e->h.args[2]);
	struct file *file = e->h.result < 0 ? 0 : file_of(task, e->h.result);
	if (!file) // It failed, or another thread has already closed it.
		return first_name(e, arg(e, call->dir, AT_FDCWD), arg(e, call->name, 0));
	if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) == S_IFDIR)
		e->h.flags |= FLAG_DIRECTORY;
	return first_name(e, e->h.result, 0);
}

static __always_inline int networked(struct event *e, struct task_struct *task, struct call *call) {
	__u64 address[2] = {arg(e, call->address, 0), (__u32)arg(e, call->address + 1, 0)};
	if (call->shape == SHAPE_MESSAGE) // A msghdr starts with the address and its length.
		bpf_probe_read_user(address, sizeof(address), (void *)address[0]);
	if (call->address) {
		if (!address[0] || !(__u32)address[1])
			return 0;
		put_bytes(e, 0, address[0], (__u32)address[1] > 128 ? 128 : (__u32)address[1]);
	}
	put_ends(&e->h.ends, file_of(task, e->h.args[0]));
	if (e->h.ends.family == AF_UNIX) { // Its name can be relative to the working directory.
		e->h.part_end[1] = e->h.size;
		socket_directory(e);
	}
	return 1;
}

// own_pid returns the process's id as it sees it, in its own namespace.
static __always_inline __u32 own_pid(struct task_struct *task) {
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	struct upid *upid = get_upid(pid, BPF_CORE_READ(pid, level));
	return BPF_CORE_READ(upid, nr);
}

SEC("tp_btf/sys_exit")
int on_return(__u64 *ctx) {
	struct task_struct *task = bpf_get_current_task_btf();
	void *regs = (void *)ctx[0];
	long result = ctx[1];
	__u32 number, narrow;
	if (IS_X86) {
		number = ((struct pt_regs___x86 *)regs)->orig_ax;
		narrow = task->thread_info.status & X86_TS_COMPAT;
	} else {
		number = ((struct pt_regs___arm64 *)regs)->syscallno;
		narrow = task->thread_info.flags & ARM64_TIF_32BIT;
	}
	if (number >= CALLS)
		return 0;
	number += narrow ? CALLS : 0;
	struct call *call = bpf_map_lookup_elem(&calls, &number);
	if (!call || !call->shape || !watched(task->tgid))
		return 0;
	// The collector judges opens and connections, by their names.
	if (settings.skip_missing && (result == -ENOENT || result == -ENOTDIR) && call->shape == SHAPE_PATHS)
		return 0;
	struct event *e = begin(KIND_CALL, task);
	if (!e)
		return 0;
	e->h.call = number;
	e->h.result = result;
	read_args(e->h.args, regs, narrow);
	if (task->thread_pid->level)
		e->h.flags |= FLAG_PID_NAMESPACE;

	int report = 1;
	switch (call->shape) {
	case SHAPE_OPEN:
		report = opened(e, task, call);
		break;
	case SHAPE_PATHS:
		first_name(e, arg(e, call->dir, AT_FDCWD), arg(e, call->name, 0));
		if (call->name2)
			second_name(e, arg(e, call->dir2, AT_FDCWD), arg(e, call->name2, 0));
		break;
	case SHAPE_SOCKET:
	case SHAPE_MESSAGE:
		report = networked(e, task, call);
		break;
	case SHAPE_PROTECT:
		report = !settings.skip_non_executable || e->h.args[2] & PROT_EXEC;
		break;
	case SHAPE_TARGET: // Runtimes signal their own threads all the time.
		report = (__u32)e->h.args[0] != own_pid(task);
		break;
	default:
		break;
	}
	return report ? submit(e) : 0;
}

// What the kernel hands to the collector, and the steps that fill it in.
#pragma once

enum { PART_MAX = 4096, NAME_MAX = 256, DEPTH_MAX = 96, PARTS = 4 };

enum kind : __u16 { KIND_FORK, KIND_EXEC, KIND_EXIT, KIND_CALL };

// The low bits of an event's flags say which parts are cut short or unreadable.
enum flag : __u16 {
	FLAG_CUT = 1,
	FLAG_SCRIPT = 16,
	FLAG_PID_NAMESPACE = 32,
	FLAG_DIRECTORY = 64,
	FLAG_INFERRED_LINK = 128
};

struct file_id {
	__u64 inode, device;
};

struct ends {
	__u8 local[16], remote[16];
	__u16 family, protocol, local_port, remote_port;
};

struct header {
	__u64 time, start; // Since boot: the event, and the process's creation.
	__u64 args[6];
	__s64 result;
	struct file_id program;
	struct ends ends;
	__u32 pid, parent, uid;
	enum kind kind;
	enum flag flags;
	__u16 call, size;
	__u16 part_end[PARTS];
	// Where link_length[i] is not 0, that many bytes of a name are a link of /proc, whose target is part
	// 2i+1.
	__u16 link_length[PARTS / 2];
};

struct event {
	struct header h;
	// One spare part lets the verifier bound each write by a mask.
	char data[(PARTS + 1) * PART_MAX];
};

static __always_inline char *tail(struct event *e) {
	return e->data + (*(volatile __u16 *)&e->h.size & (PARTS * PART_MAX - 1));
}

static __always_inline void cut(struct event *e, int part) {
	e->h.flags |= FLAG_CUT << part;
}

// walk appends a path's names, last first, up to the root of its mount namespace.
static __always_inline int walk(struct event *e, const struct path *path) {
	struct dentry *dentry = BPF_CORE_READ(path, dentry);
	struct mount *mount = (void *)BPF_CORE_READ(path, mnt) - bpf_core_field_offset(struct mount, mnt);
	struct dentry *root = BPF_CORE_READ(mount, mnt.mnt_root);
	__u16 from = e->h.size;

#pragma nounroll
	for (int i = 0; i < DEPTH_MAX && dentry; i++) {
		if (dentry == root) {
			struct mount *parent = BPF_CORE_READ(mount, mnt_parent);
			if (parent == mount)
				return 0;
			dentry = BPF_CORE_READ(mount, mnt_mountpoint);
			mount = parent;
			root = BPF_CORE_READ(mount, mnt.mnt_root);
			continue;
		}
		long n = bpf_probe_read_kernel_str(tail(e), NAME_MAX, BPF_CORE_READ(dentry, d_name.name));
		if (n <= 0 || (__u16)(e->h.size - from + n) >= PART_MAX)
			break;
		e->h.size += n;
		struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
		if (parent == dentry) // A pipe or a memfd, which is in no folder.
			break;
		dentry = parent;
	}
	return -1;
}

static __always_inline void put_path(struct event *e, int part, const struct path *path) {
	if (!path || walk(e, path))
		cut(e, part);
	e->h.part_end[part] = e->h.size;
}

// put_read counts what a read at the tail gave: its length, or an error.
static __always_inline void put_read(struct event *e, int part, long n) {
	if (n < 0)
		cut(e, part);
	else
		e->h.size += n;
	e->h.part_end[part] = e->h.size;
}

static __always_inline void put_bytes(struct event *e, int part, __u64 from, __u64 size) {
	if (size >= PART_MAX) {
		size = PART_MAX - 1;
		cut(e, part);
	}
	asm volatile("" : "+r"(size)); // Keeps the mask, which the verifier needs.
	size &= PART_MAX - 1;
	put_read(e, part, bpf_probe_read_user(tail(e), size, (void *)from) ?: size);
}

static __always_inline struct file *file_of(struct task_struct *task, __u32 fd) {
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = 0;
	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
	return file;
}

static __always_inline const struct path *path_of(struct file *file) {
	return file ? __builtin_preserve_access_index(&file->f_path) : 0;
}

static __always_inline void put_ends(struct ends *ends, struct file *file) {
	struct socket *socket = BPF_CORE_READ(file, private_data);
	if (!file || BPF_CORE_READ(socket, file) != file)
		return;
	struct sock *sk = BPF_CORE_READ(socket, sk);
	ends->family = BPF_CORE_READ(sk, __sk_common.skc_family);
	ends->protocol = BPF_CORE_READ(sk, sk_protocol);
	ends->local_port = BPF_CORE_READ(sk, __sk_common.skc_num);
	ends->remote_port = __builtin_bswap16(BPF_CORE_READ(sk, __sk_common.skc_dport));
	if (ends->family == AF_INET) {
		bpf_core_read(ends->local, 4, &sk->__sk_common.skc_rcv_saddr);
		bpf_core_read(ends->remote, 4, &sk->__sk_common.skc_daddr);
	} else if (bpf_core_field_exists(sk->__sk_common.skc_v6_daddr)) {
		bpf_core_read(ends->local, 16, &sk->__sk_common.skc_v6_rcv_saddr);
		bpf_core_read(ends->remote, 16, &sk->__sk_common.skc_v6_daddr);
	}
}

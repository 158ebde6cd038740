// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A job's environment would name it too. But that takes CAP_SYS_PTRACE to read, the job can write
 * what it likes there, and the read waits for the lock on the memory of a process that may hang.
 */
#include "sources/process.h"

#include <fcntl.h>

#include "base/text.h"

/* Longer than a burst of connects, and far shorter than the kernel takes to reuse a pid. */
static constexpr uint64_t CACHE_USEC = USEC_PER_SEC;
static constexpr uint32_t KTHREADD = 2;
/* From a task up to its slurmstepd, past shells, mpirun and wrappers. */
static constexpr unsigned int ANCESTORS_MAX = 12;
static constexpr size_t POD_UID_LENGTH = 36;

struct status {
	uint32_t pid, parent, uid;
	char comm[REPORT_COMM_MAX];
};

/* The start of a file of the process, which is empty if it cannot be read. */
static char *read_start(const char *proc, uint32_t pid, const char *file, char *text, size_t size)
{
	_cleanup_(closep) int fd = -1;
	ssize_t length = 0;
	char path[256];

	snprintf(path, sizeof(path), "%s/%u/%s", proc, pid, file);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0)
		length = read(fd, text, size - 1);
	text[MAX(length, 0)] = '\0';
	return text;
}

static bool read_field(const char *text, const char *label, uint32_t *ret)
{
	const char *line = strstr(text, label);

	if (line)
		*ret = strtoul(line + strlen(label), nullptr, 10);
	return line;
}

static bool read_status(const char *proc, uint32_t thread, struct status *ret)
{
	char text[512];

	/* The kernel escapes a newline in the name, so the name cannot pose as another field. */
	if (strncmp(read_start(proc, thread, "status", text, sizeof(text)), "Name:\t", 6) != 0)
		return false;
	text_copy(ret->comm, sizeof(ret->comm), text + 6, strcspn(text + 6, "\n"));
	return read_field(text, "\nTgid:\t", &ret->pid) &&
	       read_field(text, "\nPPid:\t", &ret->parent) &&
	       read_field(text, "\nUid:\t", &ret->uid);
}

static void take_job_number(struct process *process, const char *digits, const char *followers)
{
	size_t length = strspn(digits, "0123456789");

	if (length && strchr(followers, digits[length]))
		text_copy(process->job, sizeof(process->job), digits, length);
}

/*
 * ".../slurmstepd.scope/job_42/step_0/..." with cgroup v2, and "/slurm/uid_0/job_42/..." with v1.
 */
static void find_slurm_job(struct process *process, const char *path)
{
	const char *slurm = strstr(path, "slurm"), *job = slurm ? strstr(slurm, "/job_") : nullptr;

	if (job)
		take_job_number(process, job + strlen("/job_"), "/");
}

/* ".../kubepods-burstable-podUID.slice/...", with '_' for each '-', or "/kubepods/podUID/...". */
static void find_pod(struct process *process, const char *path)
{
	const char *pod = strstr(path, "kubepods");

	while (pod && (pod = strstr(pod, "pod"))) {
		size_t length = strspn(pod += strlen("pod"), "0123456789abcdef-_");

		/* A static pod's UID is a hash, without the four dashes. */
		if (length != POD_UID_LENGTH && length != POD_UID_LENGTH - 4)
			continue;
		text_copy(process->job, sizeof(process->job), pod, length);
		for (char *it = process->job; (it = strchr(it, '_'));)
			*it = '-';
		return;
	}
}

void process_parse_cgroups(struct process *process, const char *text)
{
	process->cgroup[0] = process->job[0] = '\0';
	/* Each line is "NUMBER:CONTROLLERS:PATH". The one that names a job is the most telling. */
	for (size_t length; *text && !process->job[0]; text += length + !!text[length]) {
		const char *colon, *path;
		char line[1024];

		length = strcspn(text, "\n");
		text_copy(line, sizeof(line), text, length);
		colon = strchr(line, ':');
		path = colon ? strchr(colon + 1, ':') : nullptr;
		if (!path)
			continue;
		path++;
		/* Users make what cgroups they like under their own service manager. */
		if (!strstr(path, "/user@")) {
			find_slurm_job(process, path);
			if (!process->job[0])
				find_pod(process, path);
		}
		if (process->job[0] || !process->cgroup[0] || strcmp(process->cgroup, "/") == 0 ||
		    (colon[1] == ':' && strcmp(path, "/") != 0))
			text_copy(process->cgroup, sizeof(process->cgroup), path, strlen(path));
	}
}

/* Where Slurm makes no cgroup with the job's number, the job's slurmstepd has it in its title. */
static void find_slurm_ancestor(struct process *process, const char *proc, uint32_t pid)
{
	static const char title[] = "slurmstepd: [";
	struct status status;
	char text[64];

	for (unsigned int i = 0; i < ANCESTORS_MAX && pid > 1; i++, pid = status.parent) {
		if (!read_status(proc, pid, &status))
			return;
		if (status.uid != 0 || strcmp(status.comm, "slurmstepd") != 0)
			continue;
		read_start(proc, pid, "cmdline", text, sizeof(text));
		if (strncmp(text, title, strlen(title)) == 0)
			take_job_number(process, text + strlen(title), ".]");
		return;
	}
}

int process_read(const char *proc, uint32_t thread, struct process *ret)
{
	struct status status;
	char text[8192];

	if (!read_status(proc, thread, &status))
		return -ESRCH;
	if (status.parent == KTHREADD) {
		*ret = (struct process){};
		return 0;
	}
	/* A thread may have a name of its own. */
	if (status.pid != thread)
		(void)read_status(proc, status.pid, &status);
	*ret = (struct process){ status.pid, status.uid };
	memcpy(ret->comm, status.comm, sizeof(ret->comm));
	process_parse_cgroups(ret, read_start(proc, thread, "cgroup", text, sizeof(text)));
	if (!ret->job[0])
		find_slurm_ancestor(ret, proc, status.parent);
	return 0;
}

bool process_identify(struct process_cache *cache, struct flow *flow, uint64_t now_usec,
		      struct process *ret)
{
	struct cached_process *cached = &cache->entries[flow->pid % ARRAY_SIZE(cache->entries)];
	bool fresh = false;

	if (!flow->pid)
		return false;
	if (cached->thread != flow->pid || cached->until_usec < now_usec) {
		*cached = (struct cached_process){ now_usec + CACHE_USEC, flow->pid, flow->pid };
		fresh = process_read("/proc", flow->pid, ret) >= 0;
	}
	if (fresh) {
		cached->pid = ret->pid;
		memcpy(cached->comm, ret->comm, sizeof(cached->comm));
	}
	flow->pid = cached->pid;
	if (!flow->comm[0])
		memcpy(flow->comm, cached->comm, sizeof(flow->comm));
	return fresh && ret->pid;
}

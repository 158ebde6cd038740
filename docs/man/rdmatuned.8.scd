rdmatuned(8) "rdmatune"

# NAME

rdmatuned - give each RDMA peer suitable retry counts, timeouts and path MTU

# SYNOPSIS

*rdmatuned* [*--policy* _FILE_] [*--debug*]++
*rdmatuned* *--withdraw*

# DESCRIPTION

*rdmatuned* compiles *rdmatune-policy*(5) into a table, from which the kernel
hook and the preload hook give each new RoCE or InfiniBand connection its
values. On InfiniBand it can also answer the kernel's path requests. It watches
the host's ports and connections, probes peers that are in trouble, gives each a
verdict, and adapts values within the policy's bounds. When a connection fails,
it finds the cause and records an incident.

It runs as root in the foreground, normally as _rdmatuned.service_. It starts
without an RDMA device and without the system bus, and begins to use each when
it appears. It keeps each device open, so stop it before unloading an RDMA
driver. Control it with *rdmatunectl*(1) or through *io.rdmatune.Daemon1*(5).

If the policy files are bad at start, the daemon runs with the last good policy,
or with the defaults if it has never had one. It logs an error, and the status,
*rdmatunectl doctor* and the metrics report that until a reload succeeds.

# OPTIONS

*--policy* _FILE_
	Read this file alone, at start and at each reload.

*--debug*
	Log more. *systemctl service-log-level rdmatuned debug* does the same at
	run time.

*--withdraw*
	Withdraw the table that a daemon has left in force, and exit. It fails
	while a daemon runs.

*--version*
	Show the version.

*-h*, *--help*
	Show a summary.

# SIGNALS

*SIGHUP*
	Reload the policy. A bad one is logged and the old one stays in force.
	*rdmatunectl reload* also reports the result.

*SIGTERM*, *SIGINT*
	Withdraw the table and exit. New connections are then as on stock Linux.
	*systemctl stop* sends this.

*SIGUSR2*
	Exit and leave the table in force, so that connections get their values
	until the next start. *systemctl restart* sends this. A crash leaves the
	table in force too.

# UNITS

_rdmatuned.service_
	The daemon. It loads the kernel hook if that is installed. It stops and
	restarts with _openibd.service_, the unit of NVIDIA's RDMA stack.

_rdmatune-table.service_
	Starts with the daemon, and runs *rdmatuned --withdraw* once the daemon
	has stopped and will not be restarted. So a stop withdraws the table even
	if the daemon hangs or has crashed.

_rdmatune-openibd.service_
	Unloads the kernel hook before _openibd.service_ stops. It runs only where
	that unit does. It has been tested with a stand-in, not with NVIDIA's
	stack.

_rdmatune-metrics.timer_
	Writes the metrics for node_exporter every 30 s. It is not enabled by
	default.

# EXIT STATUS

*0*
	Ended by one of the signals above.

*1*
	A failure, such as another instance holding the lock.

*2*
	A bad option.

# ENVIRONMENT

*RDMATUNE_RUNTIME_DIR*
	Replaces _/run/rdmatune_ for the table, the sockets and the lock. Give
	*rdmatunectl* and programs under the preload hook the same value.

*STATE_DIRECTORY*
	Replaces _/var/lib/rdmatune_.

*DBUS_SYSTEM_BUS_ADDRESS*
	The address of the system bus.

*JOURNAL_STREAM*, *NOTIFY_SOCKET*, *WATCHDOG_USEC*
	Set by systemd. Unless standard error is the journal, the daemon logs
	plain lines there.

# FILES

_/etc/rdmatune/_
	The policy; see *rdmatune-policy*(5).

_/run/rdmatune/table.N_
	The segments of the table, which anyone may read.

_/run/rdmatune/control_
	The socket on which root reaches the daemon without a bus.

_/run/rdmatune/reports_
	The socket on which the preload hook reports what it applied.

_/run/rdmatune/connections_
	The peers, traffic classes and values of the open connections, from the
	daemon's exit to its next start. It is ignored after a minute.

_/run/rdmatune/lock_
	The lock that keeps a second instance from starting.

_/var/lib/rdmatune/last-policy_
	A copy of the files of the last good policy. After the line
	"rdmatune-last-policy 1", each file is a line "file _PATH-SIZE_ _SIZE_",
	its path and its bytes, each followed by a newline. The last line is "end".

_/var/lib/rdmatune/hosts_
	The last addresses of the policy's host names, for a start without a
	resolver.

_/var/lib/rdmatune/state_
	Learned values, overrides and the freeze, kept over restarts and reboots.

_/var/lib/rdmatune/commands_
	The overrides and the freeze, from a command until the next write of the
	state file. It takes the place of those in that file.

_/var/lib/rdmatune/incidents.jsonl_
	The incidents, which *rdmatunectl why* shows.

# INCIDENT FILE

Each line is a JSON object with the fields that *rdmatunectl*(1) lists for the
verb why. It begins with *version*, which is 1, *id*, *revision*, *time_usec* and
*last_usec*. When an incident's count or cause changes, a new line with the same
*id* and a higher *revision* is added, and replaces the old one. Readers skip a
line of another version, and a last line that a crash has torn.

The file holds 32 MiB, which is some 30,000 records. When it is full, the daemon
thins it to 24 MiB. It drops old revisions, and keeps the last 90 days that have
records. If that is not enough, it shares the room evenly among the days, within
a day among the users, and within those among the peers. So a flood of failures
pushes out only its own records.

The daemon keeps 1 MiB of the disk reserved for the file. If the disk is full
even so, up to 8 MiB of records wait in memory until there is room. To erase the
history, delete the file; the daemon may be running.

# STATE FILE

The file is replaced atomically. A command is written before it takes effect,
and fails if it cannot be. It goes to the small file _commands_, which has the
same format, so that it does not wait for the learned values. Those are written
at most every two seconds. The state file is also written when the date is set,
and at exit, and each write of it removes _commands_.

A line that this release does not know, as after a downgrade, is skipped with a
warning. A file that is damaged is renamed _state.damaged_, and the daemon starts
from the policy alone. To start afresh, stop the daemon and delete the file. It
is not meant to be edited.

It is text, with one record a line and one space between words. In names, a
space, a percent sign or a byte outside printable ASCII is written %XX.

*rdmatune-state* 1
	The first line, with the format's version.

*clock* _BOOT-ID_ _MONOTONIC_ _REALTIME_
	The time of writing, in microseconds on both clocks. Each _EXPIRY_ below is
	a time on that monotonic clock, or 2^64-1 for never. The real time is used
	only after a reboot, to work out how long the host was down.

*frozen*
	Present while adaptation is frozen.

*override* rule|peer _NAME_ _KEY_ _VALUE_ _EXPIRY_
	_VALUE_ is a number: microseconds for a duration, an index for a word.

*learned* _DEVICE_ _PORT_ _ADDRESS_ _KIND_ _VALUE_ _EXPIRY_
	_ADDRESS_ is "-" for the port itself. _KIND_ is mtu or rejected-mtu, in
	bytes, or survive or connect, in milliseconds.

*end* _CHECKSUM_
	The last line, with the 64-bit FNV-1a hash of all before it.

# JOURNAL

These entries have a *MESSAGE_ID*, and *journalctl -x* says what to do about
each. Those about a port carry *RDMATUNED_PORT*, such as mlx5_0/1. Those about a
peer also carry *RDMATUNED_PEER*.

7ba66806df4e4f538d9b9afdc17a3ac3
	An incident began, or its cause changed: *RDMATUNED_INCIDENT* (its id),
	*RDMATUNED_CAUSE*, *RDMATUNED_EVIDENCE*, *RDMATUNED_ADVICE*,
	*RDMATUNED_COUNT* and, where they are known, *RDMATUNED_SUSPECTS*,
	*RDMATUNED_SERVICE*, *RDMATUNED_TRAFFIC_CLASS*, *RDMATUNED_PROCESS*,
	*RDMATUNED_PID*, *RDMATUNED_UID*, *RDMATUNED_CGROUP*, *RDMATUNED_JOB* and
	*RDMATUNED_RULE*.

70e91a6afb974a7f9574470d769277fc
	A verdict changed: *RDMATUNED_VERDICT*, *RDMATUNED_ADVICE*.

f6946d4c250740b091216bc9d774a3cc
	A learned value moved: *RDMATUNED_KEY*, *RDMATUNED_OLD*, *RDMATUNED_NEW*,
	*RDMATUNED_EXPIRES_IN_USEC*.

efaf54808a7a4227b8c50ffed370276e
	An outage ended: *RDMATUNED_OUTAGE_USEC*.

b3422cd26d384aca9b4b73363a1628cb
	A QP's MTU does not fit: *RDMATUNED_PROCESS*, *RDMATUNED_PID*.

176f4469631f49c4954df7814312082f
	Someone made a change at run time: *RDMATUNED_CALLER*.

d10885e0ce5640da9aa999bb0798a31b
	The policy was refused.

5c7f2150852f457a9866ff76ea536352
	Part of the policy is not enforced.

d2cb40a8d2cd47b8a52b507878063ab6
	An InfiniBand path missed its rule.

686983ccf7044d278e47ef8a36166672
	The state file was set aside.

This lists the entries about one peer:

```
journalctl -u rdmatuned RDMATUNED_PEER=10.1.0.7
```

In one minute the daemon logs at most 2000 entries about learned values, 200
about ports, 120 about peers that RDMA has worked with, and 30 about other
peers. It logs at most 1000 incidents about ordinary users' failed connects, and
2000 other incidents; the incident file has the rest. It then logs how many
entries it left out.

# LIMITS

The daemon tracks 200,000 peers, and then forgets idle ones. Idle peers that
RDMA has never worked with take at most 16,384 of those places. It tracks 262,144
connections, and keeps overrides for 65,536 rules and peers. A peer or a
connection that is not tracked still gets its rule.

Only ports with connections are polled. The lists of QPs are paced by what they
cost the firmware. So with 10,000 QPs, one whose end no event announced can still
be shown 4 minutes later. See _devices.md_.

# SEE ALSO

*rdmatunectl*(1), *rdmatune-policy*(5), *io.rdmatune.Daemon1*(5)

The guides are in _/usr/share/doc/rdmatune_.

# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# For RHEL 9 and 10. `./run rpm` fills in the version. It calls meson and systemctl directly and not
# through Red Hat's macros, so that any distribution's rpmbuild makes the same packages.
%global _unitdir %{_prefix}/lib/systemd/system
# The hook's folder has an empty libibverbs.so, which no other package must take for the real one.
%global __provides_exclude_from ^%{_libdir}/%{name}/
%global __requires_exclude ^librdmatune-preload

Name:           rdmatune
Version:        @VERSION@
Release:        1%{?dist}
Summary:        Per-peer retry counts, timeouts and path MTU for RDMA
License:        GPL-2.0-only OR BSD-2-Clause
Group:          System Environment/Daemons
Packager:       rdmatune maintainers <maintainers@rdmatune.example>
Source0:        %{name}-%{version}.tar.gz

# GCC 16 and meson 1.12 must be on PATH. Some of these are in CRB and EPEL.
BuildRequires:  ninja-build
BuildRequires:  pkgconfig(json-c)
BuildRequires:  pkgconfig(libbpf) >= 1.0
BuildRequires:  pkgconfig(libibumad)
BuildRequires:  pkgconfig(libibverbs)
BuildRequires:  pkgconfig(libmnl)
BuildRequires:  pkgconfig(librdmacm)
BuildRequires:  pkgconfig(libsystemd) >= 252
BuildRequires:  pkgconfig(libtraceevent)
BuildRequires:  pkgconfig(libtracefs) >= 1.3
BuildRequires:  pkgconfig(yaml-0.1)
BuildRequires:  scdoc
BuildRequires:  uthash-devel
BuildRequires:  xxhash-devel
Requires:       kmod
Requires(post): systemd
Requires(preun): systemd
Requires(postun): systemd
Suggests:       %{name}-dkms
Suggests:       polkit

%description
rdmatuned gives each RoCE or InfiniBand connection the values that a YAML
policy sets for its peer, adapts them on evidence, and says why a connection
failed. Programs need no change.

This package has the daemon, rdmatunectl and the preload hook.

%package dkms
Summary:        Kernel hook for rdmatune
Group:          System Environment/Kernel
BuildArch:      noarch
Requires:       dkms
Recommends:     %{name} = %{version}-%{release}

%description dkms
This optional module applies rdmatuned's values to every verbs program and to
kernel clients such as NVMe over Fabrics. It also makes connect timeouts and
their back-off configurable.

%prep
%setup -q

%build
CFLAGS="%{optflags}" LDFLAGS="%{?build_ldflags} -Wl,-z,relro,-z,now,--build-id" \
meson setup build --buildtype=plain -Db_pie=true -Dtests=false --prefix=%{_prefix} \
        --libdir=%{_lib} --sysconfdir=%{_sysconfdir} -Dsystemd_unit_dir=%{_unitdir}
meson compile -C build

%install
meson install -C build --destdir %{buildroot}
mv %{buildroot}%{_datadir}/zsh/vendor-completions %{buildroot}%{_datadir}/zsh/site-functions
gzip -9n %{buildroot}%{_mandir}/man?/*

%check
build/cli/rdmatunectl check etc/policy.yaml

%post
if [ "$1" -eq 1 ]; then
        systemctl --no-reload preset rdmatuned.service || :
fi
[ ! -d /run/systemd/system ] || systemctl daemon-reload || :

%preun
if [ "$1" -eq 0 ] && [ -d /run/systemd/system ]; then
        systemctl disable --now rdmatuned.service rdmatune-metrics.timer || :
fi
[ "$1" -ne 0 ] || rdmatuned --withdraw || :

%postun
# An upgrade restarts the daemon and never stops it, so the table stays in force.
if [ -d /run/systemd/system ]; then
        systemctl daemon-reload || :
        [ "$1" -eq 0 ] || systemctl try-restart rdmatuned.service || :
fi

%preun dkms
if [ "$1" -eq 0 ] && [ -d /sys/module/rdmatune ]; then
        rmmod rdmatune || echo "The kernel hook stays loaded until the next boot." >&2
fi
dkms remove -m %{name} -v %{version} --all || :

%posttrans dkms
# As it starts, the unit loads the hook, or replaces one that speaks another protocol.
dkms install -m %{name} -v %{version} || echo "The kernel hook could not be built." >&2
[ ! -d /run/systemd/system ] || systemctl try-restart rdmatuned.service || :

%files
%license LICENSE LICENSES
%doc %{_datadir}/doc/%{name}
%dir %{_sysconfdir}/%{name}
%dir %{_sysconfdir}/%{name}/policy.d
%config(noreplace) %{_sysconfdir}/%{name}/policy.yaml
%{_bindir}/rdmatunectl
%{_sbindir}/rdmatuned
%{_libdir}/%{name}
%{_unitdir}/*
%{_prefix}/lib/systemd/catalog/*
%{_datadir}/%{name}
%{_datadir}/bash-completion/completions/*
%{_datadir}/dbus-1/interfaces/*
%{_datadir}/dbus-1/system.d/*
%{_datadir}/polkit-1/actions/*
%{_datadir}/zsh/site-functions/*
%{_mandir}/man?/*

%files dkms
%license LICENSE LICENSES
%{_usrsrc}/%{name}-%{version}

%changelog
* Tue Jan 05 2027 rdmatune maintainers <maintainers@rdmatune.example> - 0.2.0-1
- CHANGELOG.md lists the changes and the upgrade steps.

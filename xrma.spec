# SPDX-License-Identifier: GPL-2.0
# "make rpm" builds the packages from a clone.

# No package may come to depend on the drop-in for its libxpmem.
%global xpmem_prefix %{_prefix}/lib/xrma/xpmem
%global __provides_exclude_from ^%{xpmem_prefix}/
%global about %{expand:
xrma lets one process read and write another's memory, on the same host or
over RDMA, with one key and no registration calls.}

Name:		xrma
Version:	0.2.0
Release:	1%{?dist}
Summary:	Cross-process and remote memory access
License:	GPL-2.0-only AND LGPL-2.1-or-later
Source0:	xrma-%{version}.tar.gz
BuildRequires:	gcc make pkgconfig(libfabric) pkgconfig(libibverbs) pkgconfig(libnl-genl-3.0)
Recommends:	xrma-dkms

%description %{about}

This package has the xrma command, which checks a node, shows who holds what,
changes settings and measures speed. It also has the manual.

%package dkms
Summary:	Kernel module for cross-process and remote memory access
BuildArch:	noarch
Requires:	dkms gcc make
Requires(post):	dkms
Requires(preun): dkms

%description dkms %{about}

This package has the source of the module, which DKMS builds and signs for
each kernel whose headers are installed, and the udev rule for /dev/xrma.

%package libs
Summary:	Libraries for cross-process and remote memory access

%description libs %{about}

This package has libxrma, and the cache of registrations for verbs programs.
The host must have the module loaded.

%package devel
Summary:	Development files for xrma
Requires:	xrma-libs%{?_isa} = %{version}-%{release}

%description devel %{about}

This package has the headers, pkg-config files, man pages and examples.

%package xpmem
Summary:	Drop-in for XPMEM that works over xrma

%description xpmem %{about}

This package has a libxpmem and its header. They are off the library path, in
%{xpmem_prefix}, so they never replace a real XPMEM.

%package libfabric
Summary:	Provider that lets libfabric and MPI use xrma

%description libfabric %{about}

With this provider, unmodified MPI programs use xrma between hosts. Set
FI_PROVIDER=xrma. Each host must have the module loaded.

%prep
%setup -q

# The module is built where it is installed, and the examples are shipped as source.
%build
%make_build CFLAGS="%{optflags}" LDFLAGS="%{?build_ldflags}" programs fabric

%install
make install-user install-fabric install-source DESTDIR=%{buildroot} PREFIX=%{_prefix} \
	LIBDIR=%{_libdir} MANDIR=%{_mandir} XPMEM_PREFIX=%{xpmem_prefix} \
	FABRIC_DIR=%{_libdir}/libfabric
# RPM finds what a library needs and provides only if it is executable.
chmod 755 %{buildroot}%{_libdir}/*.so.0 %{buildroot}%{xpmem_prefix}/lib/*.so.0 \
	%{buildroot}%{_libdir}/libfabric/*.so

# An upgrade to another release of this version replaces the source, so DKMS starts afresh. A
# kernel that the module does not build for fails nothing else; "xrma doctor" reports it.
%post dkms
dkms remove xrma/%{version} --all >/dev/null 2>&1
dkms add xrma/%{version}
for build in /lib/modules/*/build; do
	[ ! -d "$build" ] || dkms install xrma/%{version} -k "$(basename "${build%%/build}")"
done
:

# In an upgrade this runs after the new package's script, whose module must stay.
%preun dkms
if [ "$1" = 0 ] || [ "$(echo /usr/src/xrma-*)" != /usr/src/xrma-%{version} ]; then
	dkms remove xrma/%{version} --all
fi
:

%post libs -p /sbin/ldconfig
%postun libs -p /sbin/ldconfig

%files
%license LICENSES/*
%doc README.md Documentation/*.md
%{_bindir}/xrma
%{_datadir}/bash-completion/completions/xrma
%{_mandir}/man[17]/*

%files dkms
%{_prefix}/lib/udev/rules.d/60-xrma.rules
/usr/src/xrma-%{version}

%files libs
%license LICENSES/*
%{_libdir}/libxrma*.so.0

%files devel
%doc user/examples
%{_includedir}/xrma*
%{_includedir}/linux/xrma*
%{_libdir}/libxrma*.so
%{_libdir}/libxrma.a
%{_libdir}/pkgconfig/xrma*.pc
%{_mandir}/man3/*

%files libfabric
%{_libdir}/libfabric

%files xpmem
%{_prefix}/lib/xrma

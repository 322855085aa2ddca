Name:           gpusolve-mps
Version:        0.2.0
Release:        1%{?dist}
Summary:        NVIDIA MPS for each GPU of a Slurm job
License:        BSD-3-Clause
Source0:        gpusolve-%{version}.tar.gz

BuildRequires:  cmake >= 3.20
BuildRequires:  gcc
BuildRequires:  make
Requires:       coreutils
Requires(post): coreutils, shadow-utils
Requires(preun): coreutils, grep

%description
A Slurm prolog and epilog that start and stop an MPS control daemon for each
GPU of a job, and the command that maps a job's ranks to them. It serves any
CUDA program, and does nothing until slurm.conf names the hooks.

%prep
%setup -q -n gpusolve-%{version}

%build
%{?set_build_flags}
cmake -S . -B build-rpm -DGPUSOLVE_HOOKS_ONLY=ON -DCMAKE_INSTALL_PREFIX=/usr
cmake --build build-rpm -- %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build-rpm

%post
/usr/share/gpusolve/node-setup.sh prepare
/usr/share/gpusolve/node-setup.sh advise /usr

%preun
[ "$1" -ne 0 ] || /usr/share/gpusolve/node-setup.sh release /usr

%files
%dir /etc/gpusolve
%config(noreplace) /etc/gpusolve/mps.conf
/usr/bin/gpusolve-mps
/usr/lib/sysusers.d/gpusolve.conf
/usr/lib/tmpfiles.d/gpusolve.conf
/usr/libexec/gpusolve
/usr/share/bash-completion/completions/gpusolve-mps
/usr/share/gpusolve
/usr/share/man/man1/gpusolve-mps.1*
%dir /usr/share/doc/gpusolve-mps
%doc /usr/share/doc/gpusolve-mps/*.md
%license /usr/share/doc/gpusolve-mps/LICENSE

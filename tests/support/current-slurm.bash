# shellcheck shell=bash
# A Debian unstable in a folder, for its Slurm and its Apptainer. Needs root and debootstrap.

# make_current_root ROOT: does nothing the second time. Delete ROOT to get a newer one.
make_current_root() {
    local packages=(acl apptainer bats bats-assert bats-support cmake g++ iproute2 jq libc6-dev
        libhwloc-dev liblapacke-dev libopenblas-dev libopenmpi-dev lmod make munge openmpi-bin pkgconf
        procps python3-numpy python3-scipy slurm-client slurmctld slurmd zlib1g-dev)
    [[ ! -e $1/complete ]] || return 0
    rm -rf --one-file-system "$1"
    debootstrap --variant=minbase unstable "$1" ${GPUSOLVE_TEST_MIRROR:+"$GPUSOLVE_TEST_MIRROR"} &&
        cp /etc/hosts "$1/etc" &&
        printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$1/usr/sbin/policy-rc.d" &&
        DEBIAN_FRONTEND=noninteractive chroot "$1" \
            apt-get install --yes --no-install-recommends "${packages[@]}" &&
        touch "$1/complete"
}

# in_current_root ROOT COMMAND...: in /source, which is the working folder, read-only. It has no
# network, and its processes end with it. Slurm and mpirun want an interface besides loopback, and
# users cannot make namespaces under a plain chroot. This Open MPI's own TCP cannot join nodes that
# are one host, and UCX's can.
in_current_root() {
    # shellcheck disable=SC2016 # for the inner shell
    env -i PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 "CMAKE_BUILD_PARALLEL_LEVEL=$(nproc)" \
        PRTE_MCA_bindto=none OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_{tls,devices}=any UCX_TLS=tcp,self \
        unshare --mount --net --pid --uts --ipc --cgroup --fork --kill-child bash -ec '
        mount --bind "$0" "$0"
        mkdir -p "$0"/{source,host}
        mount --bind --read-only . "$0/source"
        mount --types proc proc "$0/proc"
        mount --rbind /sys "$0/sys"
        mount --rbind /dev "$0/dev"
        cd "$0" && pivot_root . host && umount --lazy /host && cd /source
        ip link set lo up
        ip link add inner type veth peer name outer
        ip address add 192.0.2.1/24 dev inner
        ip link set inner up && ip link set outer up
        "$@" || exit' "$@"
}

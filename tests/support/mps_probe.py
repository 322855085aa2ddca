"""What the MPS tests cannot do in Bash. Usage: mps_probe.py FUNCTION ARGUMENT..."""

import ctypes
import os
import resource
import socket
import struct
import subprocess
import sys
import tempfile


def access(pid):
    """Prints which ways into a process are open to the caller. None of them disturbs it."""
    pid = int(pid)
    libc = ctypes.CDLL(None, use_errno=True)

    def ptrace():
        seize = 0x4206
        if libc.ptrace(*map(ctypes.c_long, (seize, pid, 0, 0))) != 0:
            raise OSError(ctypes.get_errno(), "ptrace")

    def memory():
        open(f"/proc/{pid}/mem", "rb").close()

    def limits():
        resource.prlimit(pid, resource.RLIMIT_CORE)

    for way in (ptrace, memory, limits):
        try:
            way()
            print(way.__name__, "allowed")
        except PermissionError:
            print(way.__name__, "denied")


def traceable():
    """Idles as a process that only ids protect: Yama's rule of descent is waived."""
    set_ptracer, anyone = 0x59616D61, -1
    ctypes.CDLL(None).prctl(set_ptracer, *map(ctypes.c_long, (anyone, 0, 0, 0)))
    print("ready", flush=True)
    os.execlp("sleep", "sleep", "120")


def acls(folder):
    """Fails if the folder's file system has no ACLs."""
    entries = [(0x01, 7, -1), (0x02, 5, 12345), (0x04, 0, -1), (0x10, 5, -1), (0x20, 0, -1)]
    value = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        try:
            os.setxattr(scratch, "system.posix_acl_access", value)
        except OSError:
            sys.exit(1)


def free_port():
    """Prints a port on which nothing listens."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        print(server.getsockname()[1])


def syslog(folder, *command):
    """Runs a command with a /dev/log of its own, and prints what arrives there."""
    script = """
        touch "$0/null" "$0/urandom" && mount --bind /dev/null "$0/null" &&
        mount --bind /dev/urandom "$0/urandom" && mount --rbind "$0" /dev && exec "$@" >&2"""
    with tempfile.TemporaryDirectory(dir=folder) as devices:
        os.chmod(devices, 0o755)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
            log.bind(f"{devices}/log")
            log.settimeout(0.02)
            child = subprocess.Popen(["unshare", "--mount", "sh", "-c", script, devices, *command])
            while True:
                ended = child.poll() is not None
                try:
                    print(log.recv(65536).decode())
                except TimeoutError:
                    if ended:
                        break
    sys.exit(child.returncode)


if __name__ == "__main__":
    probes = (access, traceable, acls, free_port, syslog)
    functions = {function.__name__: function for function in probes}
    functions[sys.argv[1]](*sys.argv[2:])

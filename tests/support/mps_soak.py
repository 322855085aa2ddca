"""Runs jobs through the hooks on a stand-in node of 17 GPUs, with seeded faults and kills.

Eight lanes of two GPUs run their jobs one after another, as two users. A bystander keeps a client
on the last GPU throughout. The seed fixes what each job suffers, but not the lanes' timing.
"""

import argparse
import collections
import contextlib
import glob
import json
import os
import random
import select
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

LANES = 8
PATIENCE = 60

START_FAULTS = ["start-refuse", "start-die", "start-hang", "mute"]
CLIENT_FAULTS = ["start-slow", "server-zombie", "client-zombie"]
STOP_FAULTS = [
    "mute",
    "ignore-quit",
    "ignore-quit ignore-term",
    "server-stays",
    "server-fault",
    "terminate-refuse client-ignore-term",
]


def check(condition, message):
    if not condition:
        raise AssertionError(message)


def threads():
    """Yields the pid and environment of every live thread: a zombie's own entry is empty."""
    for path in glob.glob("/proc/[0-9]*/task/*/environ"):
        with contextlib.suppress(OSError):
            yield int(path.split("/")[2]), Path(path).read_bytes()


def is_readable(descriptor):
    return bool(select.select([descriptor], [], [], PATIENCE)[0])


class Job:
    def __init__(self, options, number, uid, gpus):
        self.kit, self.node = options.kit, options.node
        self.id, self.uid, self.gpus = str(options.job + number), uid, gpus
        self.directory = self.node / "run" / self.id
        self.config = self.node / "mps.conf"
        self.restarts = 0
        self.clients = []
        self.story = []

    def hook(self, name, kill_after=None):
        """Runs a hook as slurmd does, and lends it a descriptor that nothing may keep."""
        self.story.append(name if kill_after is None else f"killed {name}")
        environment = {
            "GPUSOLVE_MPS_CONFIG": self.config,
            "SLURM_CONF": self.node / "slurm.conf",
            "SLURM_JOB_ID": self.id,
            "SLURM_JOB_UID": str(self.uid),
            "SLURM_JOB_GID": str(self.uid),
            "SLURM_JOB_GPUS": ",".join(map(str, self.gpus)),
            "SLURM_JOB_RESTART_COUNT": str(self.restarts),
        }
        reader, lent = os.pipe()
        hook = subprocess.Popen(
            self.kit / f"libexec/gpusolve/{name}.sh",
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=lent,
            stderr=lent,
            pass_fds=[lent],
            start_new_session=True,
        )
        os.close(lent)
        if kill_after is not None:
            time.sleep(kill_after)
            os.killpg(hook.pid, signal.SIGKILL)
        output = b""
        while True:
            check(is_readable(reader), f"the {name} hangs, or a descriptor leaked: {output}")
            if not (chunk := os.read(reader, 65536)):
                break
            output += chunk
        os.close(reader)
        status = hook.wait(PATIENCE)
        check(status == 0 or kill_after is not None, f"the {name} would drain: {output}")

    def fault(self, names, gpu):
        self.story.append(names)
        for name in names.split():
            (self.node / "faults" / f"{name}@{self.gpus[gpu]}").touch()

    def clear_faults(self):
        for uuid in self.gpus.values():
            for path in (self.node / "faults").glob(f"*@{uuid}"):
                path.unlink()

    def as_user(self, *arguments, **variables):
        ids = ["--reuid", str(self.uid), "--regid", str(self.uid), "--clear-groups"]
        return subprocess.Popen(
            ["setpriv", *ids, self.kit / "bin/gpusolve-mps", *arguments],
            env={"GPUSOLVE_MPS_CONFIG": self.config, "SLURM_JOB_ID": self.id, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def attach(self):
        for uuid in self.gpus.values():
            program = self.node / "bin/mps-client"
            client = self.as_user("exec", "--", program, "3600", CUDA_VISIBLE_DEVICES=uuid)
            self.clients.append(client)
            with client.stdout as stream:
                line = stream.readline() if is_readable(stream) else "nothing"
            check(line == f"mps=1 gpu={uuid}\n", f"a client printed {line!r}")

    def ask(self, position, command):
        return subprocess.run(
            self.node / "bin/nvidia-cuda-mps-control",
            env={"CUDA_MPS_PIPE_DIRECTORY": self.directory / f"mps/pipe{position}"},
            input=command,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        ).stdout.strip()

    def check_unharmed(self):
        for position, client in enumerate(self.clients):
            server = self.ask(position, "get_server_list")
            attached = self.ask(position, f"get_client_list {server}")
            check(attached == str(client.pid), f"job {self.id} lost its client or its server")

    def check_refused(self):
        task = self.as_user("exec", "--", "/bin/true")
        output = task.communicate(timeout=PATIENCE)[0]
        check(task.returncode == 1 and "could not start" in output, f"exec said {output!r}")
        check(not self.processes(), "a failed start was not undone")

    def end_clients(self):
        for client in self.clients:
            client.kill()
            client.wait()
        self.clients = []

    def processes(self):
        mark = f"CUDA_MPS_PIPE_DIRECTORY={self.directory}/".encode()
        return {pid for pid, environment in threads() if mark in environment}

    def check_gone(self):
        cgroups = [f"/sys/fs/cgroup/{above}*{self.id}*" for above in ("", "*/", "*/*/")]
        left = [path for pattern in [f"{self.directory}*", *cgroups] for path in glob.glob(pattern)]
        left += self.processes()
        check(not left, f"job {self.id} left {left}; it had {self.story}")
        self.end_clients()


def run_and_suffer(job, choice):
    """The job starts, and may be harmed only after it has shown that no neighbour harmed it."""
    gpu = choice.choice(list(job.gpus))
    if choice.random() < 0.2:
        job.fault(choice.choice(CLIENT_FAULTS), gpu)
    job.hook("prolog")
    job.attach()
    time.sleep(choice.uniform(0, 0.1))
    job.check_unharmed()
    job.clear_faults()
    if choice.random() < 0.6:
        job.end_clients()
    harm = choice.random()
    if harm < 0.3:
        job.fault(choice.choice(STOP_FAULTS), gpu)
    elif harm < 0.45:
        job.story.append("killed daemon")
        pid = (job.directory / "mps/pipe0/nvidia-cuda-mps-control.pid").read_text()
        os.kill(int(pid), signal.SIGKILL)
    elif harm < 0.5:
        job.story.append("killed server")
        os.kill(int(job.ask(0, "get_server_list")), signal.SIGKILL)


def kill_delay(choice):
    """From 1 to 300 ms, so that idle and busy machines both see every stage cut short."""
    return 0.001 * 300 ** choice.random()


def run_cycle(job, choice, may_lose_epilog):
    """Returns whether the epilog was lost."""
    beginning = choice.random()
    if beginning < 0.12:
        job.config = job.node / "impatient.conf"
        job.fault(choice.choice(START_FAULTS), choice.choice(list(job.gpus)))
        job.hook("prolog")
        job.check_refused()
    elif beginning < 0.3:
        job.hook("prolog", kill_after=kill_delay(choice))
    else:
        run_and_suffer(job, choice)
    job.config = job.node / "mps.conf"

    ending = choice.random()
    if ending < 0.1 and may_lose_epilog and beginning >= 0.3:
        job.story.append("lost epilog")
        return True
    if 0.1 <= ending < 0.2:
        job.story.append("requeue")
        job.clear_faults()
        job.end_clients()
        job.restarts += 1
        run_and_suffer(job, choice)
    elif 0.2 <= ending < 0.35:
        job.hook("epilog", kill_after=kill_delay(choice))
    job.hook("epilog")
    job.check_gone()
    if ending > 0.9:
        job.hook("epilog")
        job.check_gone()
    return False


def run_lane(options, lane, uuids, failed):
    events = collections.Counter()
    numbers = range(1 + lane, 1 + options.cycles, LANES)
    lost = None
    for number in numbers:
        if failed.is_set():
            break
        choice = random.Random(f"{options.seed} {number}")
        indices = [2 * lane] if choice.random() < 0.5 else [2 * lane, 2 * lane + 1]
        gpus = {index: uuids[index] for index in indices}
        job = Job(options, number, options.uid + choice.randrange(2), gpus)
        try:
            if lost:
                job.hook("prolog")
                lost.check_gone()
                lost.clear_faults()
                job.hook("epilog")
            lost = job if run_cycle(job, choice, number != numbers[-1]) else None
            if not lost:
                job.clear_faults()
        except BaseException:
            failed.set()
            print(f"seed {options.seed}, cycle {number}: {job.story}", file=sys.stderr)
            raise
        events.update(job.story)
    return events


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("kit", "node"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    for name in ("job", "uid", "cycles", "seed"):
        parser.add_argument(f"--{name}", type=int, required=True)
    options = parser.parse_args()
    uuids = (options.node / "uuids").read_text().split()

    # Healthy jobs must not time out on a busy machine, nor hung ones take long.
    config = (options.node / "mps.conf").read_text().splitlines()
    config = [line for line in config if not line.startswith(("start_timeout", "health_timeout"))]
    for name, seconds in (("mps", 30), ("impatient", 1)):
        lines = [*config, f"start_timeout = {seconds}", "health_timeout = 30", ""]
        (options.node / f"{name}.conf").write_text("\n".join(lines))

    bystander = Job(options, 0, options.uid, {2 * LANES: uuids[2 * LANES]})
    bystander.hook("prolog")
    bystander.attach()
    failed = threading.Event()
    with ThreadPoolExecutor(LANES) as pool:
        lanes = [pool.submit(run_lane, options, lane, uuids, failed) for lane in range(LANES)]
    events = sum((lane.result() for lane in lanes), collections.Counter())
    bystander.check_unharmed()
    bystander.hook("epilog")
    bystander.check_gone()
    print(f"{options.cycles} cycles: {json.dumps(events, sort_keys=True)}")


if __name__ == "__main__":
    main()

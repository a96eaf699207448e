"""Publish a file in a process that meets a fault: save.py REGISTRY FILE.

Each line of input is a model's name, a fault, and the step at which it strikes. Each line of
output is how that process ended.
"""

import errno
import itertools
import os
import resource
import signal
import sys
from pathlib import Path

from jurybox.description import new_version
from jurybox.errors import Problem
from jurybox.processes.job_records import Job
from jurybox.registry.format import from_bytes
from jurybox.registry.registry import Registry
from jurybox.settings import Settings

ENDS = {0: "saved", 3: "storage_full", -signal.SIGKILL: "killed", -signal.SIGXFSZ: "killed"}
STEPS = {"open", "os.mkdir", "os.link", "os.rename", "os.remove", "fsync"}


def arm(fault, step):
    if fault == "torn":  # killed in the middle of writing, after `step` bytes
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (step, step))
        return
    steps, fsync = itertools.count(), os.fsync

    def strike(event, arguments):
        if event not in STEPS or next(steps) < step:
            return
        if fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if event != "os.remove" and (event != "open" or arguments[2] & os.O_CREAT):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    os.fsync = lambda descriptor: sys.audit("fsync") or fsync(descriptor)
    sys.addaudithook(strike)


def save(name, fault, step):
    registry, job = Registry.open(settings), Job.new(name).id
    arm(fault, int(step))
    try:
        registry.publish(name, version, job)
    except Problem as problem:
        return 3 if problem.code == "storage_full" else 4
    return 0


settings, data = Settings(registry=sys.argv[1]), Path(sys.argv[2]).read_bytes()
version = new_version(from_bytes(data), data)
for line in sys.stdin:
    if (child := os.fork()) == 0:
        os._exit(save(*line.split()))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    print(ENDS.get(status, status), flush=True)

"""Runs a command in a process of its own, forked from one that has already imported ciagent."""

import multiprocessing
import os
import sys

from ciagent.cli.main import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "ciagent.audit.audit_judge",
        "ciagent.mine.mine_or_screen",
        "ciagent.run.suite.execute",
        "ciagent.report.run.reports",
    ]
)


def start(words, log):
    process = _CONTEXT.Process(target=_run, args=(words, os.getcwd(), dict(os.environ), log))  # noqa: PTH109
    process.start()
    return process


def _run(words, folder, environment, log):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(output, 1)
    os.dup2(output, 2)
    sys.argv[1:] = words
    try:
        main()
    except SystemExit as ended:
        sys.stdout.flush()
        os._exit(int(ended.code or 0))

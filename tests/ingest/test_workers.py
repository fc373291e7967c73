import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ciagent import CiagentError
from ciagent.ingest.workers import map_in_order


def test_results_keep_their_order_when_this_process_and_a_child_share_the_items():
    results = list(map_in_order(with_process_id, iter("abcdefghijklmnopqrstuvwxyz"), workers=2))

    assert [result[:2] for result in results] == list(enumerate("abcdefghijklmnopqrstuvwxyz"))
    processes = {process for _, _, process in results}
    assert len(processes) == 2
    assert os.getpid() in processes


def test_a_slow_child_stops_this_process_from_reading_far_ahead():
    read = []
    items = (read.append(number) for number in range(1000))

    next(map_in_order(slow_at_first, items, workers=2))

    assert len(read) < 20


def test_a_child_that_dies_gives_an_error_that_names_the_way_out():
    with pytest.raises(CiagentError, match="worker process died") as raised:
        list(map_in_order(exit_in_a_child, iter([os.getpid()] * 10), workers=2))

    assert "--workers 1" in raised.value.hint


def with_process_id(number, item):
    return number, item, os.getpid()


def slow_at_first(number, item):
    time.sleep(0.2 if number == 0 else 0)


def exit_in_a_child(number, parent):
    if os.getpid() != parent:
        os._exit(1)


INTERRUPTED_AS_A_CHILD_STARTS = """
import os, signal
from ciagent.ingest.workers import map_in_order

if __name__ == "__mp_main__":
    os.killpg(0, signal.SIGINT)
elif __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        list(map_in_order(max, iter(range(100)), workers=2))
    except KeyboardInterrupt:
        print("interrupted")
"""


@pytest.mark.skipif(os.name == "nt", reason="needs process groups")
def test_ctrl_c_while_a_child_is_starting_prints_no_traceback():
    Path("job.py").write_text(INTERRUPTED_AS_A_CHILD_STARTS)

    job = subprocess.run(
        [sys.executable, "job.py"], capture_output=True, text=True, start_new_session=True
    )

    assert (job.stdout, job.stderr) == ("interrupted\n", "")

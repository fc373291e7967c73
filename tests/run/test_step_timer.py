import asyncio
from contextlib import closing

import pytest

from ciagent.run.step_timer import StepTimer


def with_timer(timeout_s, steps):
    async def main():
        with closing(StepTimer(timeout_s)) as timer:
            await steps(timer)

    asyncio.run(main())


async def hang():
    await asyncio.Event().wait()


def test_each_step_that_hangs_times_out_and_the_task_goes_on():
    async def steps(timer):
        for _ in range(2):
            with pytest.raises(TimeoutError), timer:
                await hang()
            assert (timer.expired, asyncio.current_task().cancelling()) == (True, 0)
            with timer:
                pass
            assert not timer.expired

    with_timer(0.01, steps)


def test_a_step_gets_its_full_time_whatever_the_earlier_ones_took():
    async def steps(timer):
        loop = asyncio.get_running_loop()
        with timer:
            pass
        await asyncio.sleep(0.03)
        started = loop.time()
        with pytest.raises(TimeoutError), timer:
            await hang()
        assert loop.time() >= started + 0.05

    with_timer(0.05, steps)


def test_the_time_between_steps_has_no_limit():
    async def steps(timer):
        with timer:
            pass
        await asyncio.sleep(0.03)
        assert not timer.expired
        with pytest.raises(TimeoutError), timer:
            await hang()

    with_timer(0.01, steps)


def test_a_task_that_is_cancelled_as_it_times_out_stays_cancelled():
    async def steps(timer):
        with timer:
            try:
                await hang()
            finally:
                asyncio.current_task().cancel()

    with pytest.raises(asyncio.CancelledError):
        with_timer(0.01, steps)


def test_a_cancelled_task_can_still_time_out_while_it_cleans_up():
    async def steps(timer):
        asyncio.current_task().cancel()
        with pytest.raises(asyncio.CancelledError), timer:
            await hang()
        with pytest.raises(TimeoutError), timer:
            await hang()

    with_timer(0.01, steps)

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from ciagent.core.usercode import threads
from ciagent.core.usercode.threads import in_a_thread

GIVE_UP_S = 60


def test_every_result_reaches_its_own_caller_on_any_loop():
    async def calls(first):
        return [await in_a_thread(lambda n=n: n) for n in range(first, first + 100)]

    async def callers():
        async with asyncio.timeout(GIVE_UP_S):
            found = await asyncio.gather(*(calls(first) for first in range(0, 800, 100)))
        return [number for numbers in found for number in numbers]

    with ThreadPoolExecutor(3) as loops:
        results = list(loops.map(lambda _: asyncio.run(callers()), range(3)))
    assert results == [list(range(800))] * 3


def test_a_cancelled_call_does_not_hold_back_those_that_end_with_it():
    async def main():
        futures = [asyncio.get_running_loop().create_future() for _ in range(3)]
        for number, future in enumerate(futures):
            threads._deliver(future, (number, None))
        futures[0].cancel()
        return await asyncio.wait_for(asyncio.gather(*futures[1:]), GIVE_UP_S)

    assert asyncio.run(main()) == [(1, None), (2, None)]


def test_calls_that_wait_for_each_other_all_run():
    barrier = threading.Barrier(8, timeout=GIVE_UP_S)

    async def main():
        return await asyncio.gather(*(in_a_thread(barrier.wait) for _ in range(8)))

    assert sorted(asyncio.run(main())) == list(range(8))


def test_a_result_for_a_closed_loop_is_dropped():
    loop = asyncio.new_event_loop()
    future = loop.create_future()
    loop.close()
    threads._deliver(future, ("late", None))
    assert loop not in threads._arrived

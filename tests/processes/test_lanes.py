import asyncio
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurybox.errors import Problem
from jurybox.processes.lanes import Lane, Unwanted
from jurybox.settings import Settings


def behind_a_busy_slot(costs, most_waiting=100, leavers=(), before_it_frees=0, **settings):
    """The order in which work of these costs ran, and what each caller got."""

    async def run():
        lane, gate, order = Lane(1, most_waiting, Settings(**settings)), threading.Event(), []
        wishes = [asyncio.Future() for _ in costs]
        first = asyncio.create_task(lane.run(gate.wait, 0, asyncio.Future()))
        calls = [
            asyncio.create_task(lane.run(lambda at=at: order.append(at), cost, wishes[at]))
            for at, cost in enumerate(costs)
        ]
        await asyncio.sleep(0)
        for at in leavers:
            wishes[at].set_result(None)
        await asyncio.sleep(before_it_frees)
        gate.set()
        _, *results = await asyncio.gather(first, *calls, return_exceptions=True)
        assert await lane.run(lambda: "free", 0, asyncio.Future()) == "free"
        lane.close()
        return order, [each.code if isinstance(each, Problem) else type(each) for each in results]

    return asyncio.run(asyncio.wait_for(run(), 60))


@given(st.lists(st.sampled_from([0.01, 1]), max_size=12), st.sets(st.integers(0, 11)))
def test_cheap_work_goes_first_and_unwanted_work_never_runs(costs, leavers):
    leavers = {at for at in leavers if at < len(costs)}
    order, results = behind_a_busy_slot(costs, leavers=leavers)
    assert order == sorted(set(range(len(costs))) - leavers, key=lambda at: (costs[at], at))
    assert {at for at, result in enumerate(results) if result is Unwanted} == leavers


def test_costly_work_gets_its_share_of_the_time():
    order, _ = behind_a_busy_slot([0.3] * 20 + [1, 1])
    assert (order.index(20), order.index(21)) == (3, 7)


@pytest.mark.parametrize("limit", [{"most_waiting": 2}, {"max_wait_seconds": 50}])
def test_a_full_queue_refuses_costly_work_and_takes_cheaper(limit):
    order, results = behind_a_busy_slot([30, 30, 30, 1], **limit)
    assert (order, results[2]) == ([3, 0, 1], "busy")


def test_work_does_not_wait_for_ever():
    assert behind_a_busy_slot([0], before_it_frees=1.5, max_wait_seconds=1) == ([], ["overloaded"])

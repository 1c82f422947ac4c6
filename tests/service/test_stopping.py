import asyncio
import contextlib

from emitterwatch.service.runtime.server import end_all


def test_a_job_whose_inner_task_loses_a_cancellation_still_ends():
    async def deaf_once():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Future()
        await asyncio.Future()

    async def job():
        async with asyncio.TaskGroup() as group:
            group.create_task(deaf_once())

    async def main():
        task = asyncio.create_task(job())
        await asyncio.sleep(0.01)
        await end_all([task], grace_s=0.01)
        return task.cancelled()

    assert asyncio.run(main())

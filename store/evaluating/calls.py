"""Calls the user's functions, plain or async, one at a time or several."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_ASYNC_AT_ONCE = 8


def is_async(function: object) -> bool:
    """Tell whether calling something gives a coroutine."""
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def width(concurrency: int | None, functions: Iterable[object]) -> int:
    """Return how many calls run at once. A plain function may not be safe in threads."""
    return concurrency or (_ASYNC_AT_ONCE if all(map(is_async, functions)) else 1)


def awaited(result: Any) -> Any:
    """Return a call's result, once it has come."""
    if not inspect.isawaitable(result):
        return result
    future = asyncio.run_coroutine_threadsafe(_outcome(result), _event_loop())
    try:
        value, error = future.result()
    finally:
        future.cancel()
    if error:
        raise error
    return value


async def _outcome(result: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    """Await a result, and return any exception, since one such as `SystemExit` ends the loop."""
    try:
        return await result, None
    except BaseException as error:
        return None, error


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """Start the one loop of every `evaluate`, since a user's client is bound to its first."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="openeval", daemon=True).start()
    return loop


def each_result(
    work: Callable[[Item], Result], items: Iterable[Item], at_once: int
) -> Generator[Result, None, None]:
    """Yield results as they come. One at a time, they are made in the calling thread."""
    if at_once == 1:
        yield from map(work, items)
        return
    _event_loop()
    waiting, threads = iter(items), ThreadPoolExecutor(at_once)
    running: set[Future[Result]] = set()
    try:
        while running := running | {
            threads.submit(work, item) for item in islice(waiting, at_once - len(running))
        }:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (each.result() for each in done)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)

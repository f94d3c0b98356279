"""The ASGI application: it reads a request whole, has its route answer, and sends the reply.

The event loop does all waiting for clients, and threads do all waiting for the store.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from io import BytesIO
from typing import Any, TypeAlias, TypeVar
from wsgiref.types import WSGIEnvironment

from flask import Flask
from werkzeug.exceptions import HTTPException

from loantree_service.api.routing import Call, Route, declared_route
from loantree_service.console.pages import declared_upload
from loantree_service.decisions.applications import MAX_APPLICATION_BYTES
from loantree_service.errors import UnavailableError
from loantree_service.web import connections, problems
from loantree_service.web.connections import Connection
from loantree_service.web.telemetry import Telemetry
from loantree_service.web.wsgi import Reply, environ_of, reply_of
from loantree_service.wiring import Services

THREADS = 32
QUEUE_SECONDS = 10
PIECE_BYTES = 1 << 16
DISCARDED_BYTES = 64 << 20
_LARGE_ROUND = 64
_TURNS_TO_JOIN = 5  # of the event loop, from a request's bytes to its place in a round

T = TypeVar("T")
Receive: TypeAlias = Callable[[], Awaitable[Mapping[str, Any]]]
Send: TypeAlias = Callable[[Mapping[str, Any]], Awaitable[None]]


class _Rounds:
    """Requests that come while one round is on the thread all go in the next.

    A thread for each would cost more in switching than a decision does.
    """

    def __init__(self, answer: Callable[[list[WSGIEnvironment]], list[Reply]]) -> None:
        self._answer = answer
        self._thread = ThreadPoolExecutor(1, "rounds")
        self._waiting: dict[asyncio.Future[Reply], WSGIEnvironment] = {}
        self._running: asyncio.Task[None] | None = None

    async def join(self, environ: WSGIEnvironment) -> Reply:
        loop = asyncio.get_running_loop()
        reply: asyncio.Future[Reply] = loop.create_future()
        self._waiting[reply] = environ
        if self._running is None or self._running.done():
            self._running = loop.create_task(self._run(loop))
        try:
            return await reply
        finally:  # the request of a client that has gone is not kept for the next round
            self._waiting.pop(reply, None)

    async def _run(self, loop: asyncio.AbstractEventLoop) -> None:
        while self._waiting:
            await self._gather()
            members, self._waiting = self._waiting, {}
            replies = await loop.run_in_executor(self._thread, self._answer, [*members.values()])
            for awaited, reply in zip(members, replies, strict=True):
                if not awaited.cancelled():
                    awaited.set_result(reply)

    async def _gather(self) -> None:
        """Let the loop run dry first. A commit costs as much as three decisions, and a loop with
        work to do would fight the round for the GIL. Nobody sleeps in the hope of company.
        """
        gathered = 0
        while gathered < len(self._waiting) < _LARGE_ROUND:
            gathered = len(self._waiting)
            for _ in range(_TURNS_TO_JOIN):
                await asyncio.sleep(0)


class _Body:
    """A request's body on its way in. `unread` says that the client may have more to send."""

    def __init__(self, environ: WSGIEnvironment, receive: Receive) -> None:
        self._environ, self._receive = environ, receive
        self._size = int(environ.get("CONTENT_LENGTH") or 0)
        self.unread = environ.pop("HTTP_TRANSFER_ENCODING", None) is not None or self._size > 0

    async def read(self, limit: int) -> None:
        """Of one that is over `limit`, the route gets only a length, and so refuses it."""
        content = self._environ["wsgi.input"] = BytesIO()
        while self.unread and self._size <= limit:
            content.write(await self._next())
            if content.tell() > self._size:  # it is chunked
                self._size = content.tell()
                self._environ["CONTENT_LENGTH"] = str(self._size)
        content.seek(0)

    async def discard(self, connection: Connection) -> None:
        """Some clients send everything before they read, and would see only a broken connection."""
        discarded = 0
        while self.unread and discarded < DISCARDED_BYTES:
            connection.hold(0)
            discarded += len(await self._next())

    async def _next(self) -> bytes:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise ConnectionAbortedError
        self.unread = message.get("more_body", False)
        piece: bytes = message.get("body", b"")
        return piece


class Gateway:
    """Serves a Flask application under the path `prefix`."""

    def __init__(self, app: Flask, prefix: str) -> None:
        self._app, self._prefix = app, prefix.encode().decode("latin-1")
        self._services: Services = app.extensions["services"]
        self._telemetry: Telemetry = app.extensions["telemetry"]
        self._threads = ThreadPoolExecutor(THREADS, "request")
        self._view = lru_cache(maxsize=256)(self._find_view)
        self._rounds = {
            route: self._rounds_of(route)
            for route in map(declared_route, app.view_functions.values())
            if route and route.runs == "together"
        }

    async def __call__(self, scope: Mapping[str, Any], receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
            return
        connection = connections.current.get()
        environ = environ_of(scope, self._prefix)
        self._telemetry.begin(environ)
        body = _Body(environ, receive)
        try:
            reply = await self._reply(connection, environ, body)
            environ["wsgi.input"] = None  # a slow reader holds only its answer
            if "loantree.key" in environ:
                connection.showed_key()
            if body.unread:
                reply.headers.append(("Connection", "close"))
            elif scope["http_version"] == "1.0" and _asks_to_stay(environ):
                reply.headers.append(("Connection", "keep-alive"))
            await _send(connection, reply, send)
            if body.unread:
                connection.enter("receiving")
                await body.discard(connection)
                connection.close()
        except ConnectionAbortedError:
            connection.drop()
        finally:
            connection.enter("idle")
            connection.hold(0)

    async def _reply(self, connection: Connection, environ: WSGIEnvironment, body: _Body) -> Reply:
        view = self._view(environ["REQUEST_METHOD"], environ["PATH_INFO"])
        route = declared_route(view)
        limit = route.max_bytes if route else MAX_APPLICATION_BYTES
        try:
            if route and limit > MAX_APPLICATION_BYTES:  # only a key earns room for a large body
                connection.enter("working")
                await self._on_thread(Call, route, self._services, environ)
                connection.showed_key()
            elif upload := declared_upload(view):
                connection.enter("working")
                if await self._on_thread(upload.admits, self._app, environ):
                    limit = upload.max_bytes
                    connection.showed_key()
            connection.enter("receiving")
            await body.read(limit)
            connection.enter("working")
            if route in self._rounds:
                return await self._rounds[route].join(environ)
            if route and route.runs == "at once":
                return reply_of(self._app, environ)
            return await self._on_thread(reply_of, self._app, environ)
        except ConnectionAbortedError:
            raise
        except Exception as error:
            reply = problems.reply(error, environ)
            self._telemetry.end(environ, route.path if route else None, reply.status, reply.headers)
            return reply

    def _find_view(self, method: str, path: str) -> object:
        """None for whatever Flask will refuse or redirect."""
        try:
            endpoint, _ = self._app.url_map.bind("").match(path, method)
        except HTTPException:
            return None
        return self._app.view_functions[endpoint] if method != "OPTIONS" else None

    async def _on_thread(self, work: Callable[..., T], *arguments: object) -> T:
        queued = [partial(work, *arguments)]
        job = self._threads.submit(lambda: queued.pop()())
        result = asyncio.wrap_future(job)
        try:
            await asyncio.wait([result], timeout=QUEUE_SECONDS)
            if job.cancel():  # which fails once it has started
                raise UnavailableError("the service is busy", "no thread came free")
            return await result
        finally:
            if job.cancel():
                queued.clear()  # the pool keeps a cancelled job until a thread comes to it
            result.cancel()

    def _rounds_of(self, route: Route) -> _Rounds:
        def answer(environs: list[WSGIEnvironment]) -> list[Reply]:
            replies = route.answer_together(self._services, environs)
            for environ, reply in zip(environs, replies, strict=True):
                self._telemetry.end(environ, route.path, reply.status, reply.headers)
            return replies

        return _Rounds(answer)


def _asks_to_stay(environ: WSGIEnvironment) -> bool:
    """gunicorn agrees without saying so, and an HTTP/1.0 client would then wait for it to close."""
    asked: str = environ.get("HTTP_CONNECTION", "")
    return asked.lower() == "keep-alive"


async def _send(connection: Connection, reply: Reply, send: Send) -> None:
    """In pieces, so that a client which reads slowly can be told from one which has stopped."""
    status, headers, body = reply.status, reply.headers, reply.body
    connection.enter("answering")
    connection.hold(len(body))
    encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
    await send({"type": "http.response.start", "status": status, "headers": encoded})
    start = 0
    while (end := start + PIECE_BYTES) < len(body):
        await send({"type": "http.response.body", "body": body[start:end], "more_body": True})
        connection.moved(PIECE_BYTES)
        start = end
    await send({"type": "http.response.body", "body": body[start:]})

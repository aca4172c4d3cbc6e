"""What the page can ask of the server. Images go by their rows, so no request ever names a file."""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Route

from handful.app import actions, imports, screens
from handful.app.book import Book, ConflictError
from handful.app.jobs import message_of
from handful.app.pictures import encoded
from handful.app.saving import Product
from handful.app.status import status_of
from handful.app.workspace import Workspace
from handful.errors import HandfulError, InputError, UnreadableImageError

Body = TypeVar("Body")
Endpoint = Callable[[Request], Awaitable[Response]]
STATIC = Path(__file__).with_name("static")
# Not left to `mimetypes`, which on Windows takes them from the registry.
MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Nothing(msgspec.Struct):
    pass


class Images(msgspec.Struct):
    images: list[actions.Row]


class Undo(msgspec.Struct):
    action: int


class Reply(msgspec.Struct):
    offer: int
    accept: bool


class Counts(msgspec.Struct):
    by_folder: bool = False


class Save(msgspec.Struct):
    products: list[Product]


def routes_of(workspace: Workspace) -> list[BaseRoute]:
    page = _Page(workspace)
    posts = {
        "state": _taking(Nothing, lambda _: status_of(workspace)),
        "history": _taking(Nothing, lambda _: workspace.book.undoable),
        "screen": _taking(screens.Request, page.screen),
        "cards": _taking(Images, page.cards),
        "counts": _taking(Counts, page.counts),
        "save": _taking(Save, lambda asked: workspace.saver.ask(asked.products)),
        "retry": _taking(Nothing, page.retry),
        "label": page.acting(actions.Labelling, actions.label_images),
        "add": page.acting(actions.ClassChange, actions.add_class),
        "rename": page.acting(actions.ClassChange, actions.rename_class),
        "merge": page.acting(actions.ClassChange, actions.merge_class),
        "remove": page.acting(actions.ClassChange, actions.remove_class),
        "undo": page.acting(Undo, lambda book, asked: book.undo(asked.action)),
        "offer": page.acting(Reply, page.reply),
    }
    return [
        Route("/", partial(_static, STATIC / "index.html")),
        *(
            Route(f"/{file.name}", partial(_static, file))
            for file in STATIC.iterdir()
            if file.suffix in MEDIA_TYPES
        ),
        *(Route(f"/api/{name}", endpoint, methods=["POST"]) for name, endpoint in posts.items()),
        Route("/images/{row:int}/{kind}", page.image),
        Route("/saved/{product}/{number:int}", page.saved),
    ]


class _Page:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    def acting(self, kind: type[Body], act: Callable[[Book, Body], int]) -> Endpoint:
        book = self.workspace.book

        def answer(asked: Body) -> dict[str, Any]:
            with book.lock:
                number = act(book, asked)
                text, rows = book.summary(number)
            cards = self.cards(Images(rows)) if len(rows) <= screens.MOST_CARDS else None
            return {"action": number, "text": text, "cards": cards, "state": status_of(self.workspace)}

        return _taking(kind, answer)

    def screen(self, asked: screens.Request) -> screens.Screen:
        return screens.deal(self.workspace, asked)

    def cards(self, asked: Images) -> list[screens.Card]:
        return [
            screens.card_of(self.workspace, row)
            for row in asked.images
            if row < len(self.workspace.book.pool)
        ]

    def counts(self, asked: Counts) -> dict[str, Any] | None:
        from handful.app.counting import count_pool

        guesses = self.workspace.learner.guesses
        return count_pool(self.workspace.book, guesses, asked.by_folder)._asdict() if guesses else None

    def retry(self, _: Nothing) -> None:
        for job in self.workspace.jobs:
            if job.problem:
                job.wake()

    def reply(self, book: Book, asked: Reply) -> int:
        offers = dict(enumerate(self.workspace.offers))
        if asked.offer not in offers or book.settled.get(offers[asked.offer].key):
            raise ConflictError("That has been answered in another tab.")
        return (imports.accept if asked.accept else imports.decline)(offers[asked.offer], book)

    def image(self, request: Request) -> Response:
        workspace, row = self.workspace, request.path_params["row"]
        kinds: dict[str, Callable[[int], np.ndarray]] = {
            "small": workspace.pictures.small,
            "large": workspace.pictures.large,
        }
        if guesses := workspace.learner.guesses:
            kinds["heat"] = partial(workspace.pictures.heat, model=guesses.model, machine=workspace.machine)
        if row >= len(workspace.book.pool) or request.path_params["kind"] not in kinds:
            raise HTTPException(404)
        try:
            contents, media_type = encoded(kinds[request.path_params["kind"]](row))
        except HandfulError as error:
            raise HTTPException(
                404 if isinstance(error, UnreadableImageError) else 500, str(error)
            ) from error
        workspace.pictures.note_shown()
        return Response(contents, media_type=media_type, headers={"cache-control": "private, max-age=3600"})

    def saved(self, request: Request) -> Response:
        """One of the files that this run has written."""
        outcome = self.workspace.saver.outcomes.get(request.path_params["product"])
        file = dict(enumerate(outcome.files if outcome else [])).get(request.path_params["number"])
        if file is None or not file.is_file():
            raise HTTPException(404, "That file is no longer there. Save it again.")
        if file.suffix == ".html":
            return FileResponse(
                file, media_type="text/html", headers={"content-security-policy": REPORT_POLICY}
            )
        return FileResponse(file, filename=file.name)


def _static(file: Path, request: Request) -> Response:
    return Response(file.read_bytes(), media_type=MEDIA_TYPES[file.suffix])


def _taking(kind: type[Body], answer: Callable[[Body], object]) -> Endpoint:
    def respond(body: bytes) -> Response:
        try:
            asked = msgspec.json.decode(body or b"{}", type=kind)
        except (msgspec.DecodeError, UnicodeError) as error:
            return _json({"error": f"The request makes no sense: {error}."}, 400)
        try:
            return _json(answer(asked))
        except (HandfulError, OSError, MemoryError) as error:
            code = 409 if isinstance(error, ConflictError) else 400 if isinstance(error, InputError) else 500
            return _json({"error": message_of(error)}, code)

    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(respond, await request.body())

    return endpoint


def _json(value: object, code: int = 200) -> Response:
    # The standard encoder, unlike msgspec's, takes file names that are not valid Unicode.
    return Response(json.dumps(msgspec.to_builtins(value)), code, media_type="application/json")

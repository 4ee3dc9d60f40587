"""Pages about the farm as it is now."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from testrack.messages.devices import Drain
from testrack.messages.submission import Label
from testrack.server.api import devices as api
from testrack.server.api.backend import TheBackend
from testrack.server.runs.leasing import turns
from testrack.server.scheduling import reasons
from testrack.server.store import roster
from testrack.server.store.views import overview
from testrack.server.web.pages import ADMINISTERING, READING, PageRoute, redirect, render

Field = Annotated[Label, Form()]

router = APIRouter(route_class=PageRoute, dependencies=[READING])


@router.get("/devices")
def list_devices(request: Request, backend: TheBackend) -> Response:
    return render(request, "devices.html", devices=api.list_devices(backend), live=True)


@router.post("/devices/drain", dependencies=[ADMINISTERING])
def drain(backend: TheBackend, name: Field, reason: Field) -> Response:
    api.drain(backend, name, Drain(reason=reason))
    return redirect("/devices")


@router.post("/devices/release", dependencies=[ADMINISTERING])
def release(backend: TheBackend, name: Field) -> Response:
    api.release(backend, name)
    return redirect("/devices")


@router.post("/devices/remove", dependencies=[ADMINISTERING])
def remove_device(backend: TheBackend, name: Field) -> Response:
    api.remove(backend, name)
    return redirect("/devices")


@router.get("/queue")
def show_queue(request: Request, backend: TheBackend) -> Response:
    with backend.store.read() as db:
        return render(
            request,
            "queue.html",
            queue={each.run.id: each for each in overview.open_runs(db)},
            ahead=turns.ahead(db),
            priority=reasons.priority,
            workers=overview.workers(db),
            redis_answers=backend.reconciler.redis_answers,
            live=True,
        )


@router.post("/workers/remove", dependencies=[ADMINISTERING])
def remove_worker(backend: TheBackend, role: Field, name: Field) -> Response:
    with backend.store.write() as db:
        roster.remove_worker(db, role, name)
    return redirect("/queue")

"""All the dashboard's routes."""

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import FileResponse
from starlette.exceptions import HTTPException

from testrack.reports.html import ASSETS
from testrack.server.web import evidence, farm, history, login, runs, speed
from testrack.server.web.pages import refusal

router = APIRouter(include_in_schema=False)
for module in (login, runs, evidence, history, speed, farm):
    router.include_router(module.router)


def add_to(app: FastAPI) -> None:
    app.include_router(router)
    for status in (404, 405):
        app.exception_handler(status)(_unknown_address)


@router.get("/assets/{name}")
def asset(name: str) -> FileResponse:
    if name not in ("style.css", "page.js"):
        raise HTTPException(404)
    return FileResponse(ASSETS / name, headers={"cache-control": "max-age=300"})


async def _unknown_address(request: Request, error: HTTPException) -> Response:
    if request.url.path.startswith("/api/"):
        return await http_exception_handler(request, error)
    return refusal(request, error.status_code, "There is no page at this address.")

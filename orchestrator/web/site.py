"""All the dashboard's routes."""

from typing import Literal

from fastapi import APIRouter
from fastapi.responses import FileResponse

from orchestrator.reports.html import ASSETS
from orchestrator.web import farm, history, login, runs, speed

router = APIRouter(include_in_schema=False)
for module in (login, runs, history, speed, farm):
    router.include_router(module.router)


@router.get("/assets/{name}")
def asset(name: Literal["style.css", "page.js"]) -> FileResponse:
    return FileResponse(ASSETS / name, headers={"cache-control": "max-age=300"})

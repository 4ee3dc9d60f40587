"""A schedule, as the farm's settings give it."""

from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator

from testrack.core.job_file.mapping import YamlMapping, folded, quoted, refuse, suggestion
from testrack.core.job_file.values import Duration, HostPath, Many, RelativePath, Word
from testrack.server.triggers.outbox.urls import GitUrl


class Schedule(YamlMapping):
    cron: Word = Field(description="Minute, hour, day, month and weekday.")
    timezone: Word = Field(default="UTC", description="The zone of `cron`, such as Europe/Berlin.")
    git: GitUrl = Field(description="The repository that holds the job file.")
    ref: Word = Field(default="HEAD", description="A branch or tag.")
    job: RelativePath = Field(description="The job file's path in the repository.")
    devices: Many[Word] = Field(default=(), description="Devices that are reported if they run nothing.")
    inputs: Many[HostPath] = Field(
        default=(), description="The server's folders that the job's inputs may name."
    )
    catch_up: Duration = Field(default=12 * 3600.0, ge=60, description="How late a run may still start.")
    bisect: int = Field(default=0, ge=0, le=20, description="How many new failures to bisect.")

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str) -> str:
        remedy = 'write minute, hour, day, month and weekday, as in "30 2 * * mon-fri"'
        if len(cron.split()) != 5:
            refuse(f"{quoted(cron)} does not have five fields; {remedy}")
        try:
            CronSim(cron, datetime.now(UTC))
        except CronSimError as error:
            refuse(f"{quoted(cron)} will not do ({str(error).lower()}); {remedy}")
        return cron

    @field_validator("timezone")
    @classmethod
    def _is_zone(cls, name: str) -> str:
        zones = {folded(zone): zone for zone in available_timezones()}
        if folded(name) not in zones:
            remedy = suggestion(name, zones.values(), "write one like Europe/Berlin")
            refuse(f"{quoted(name)} is not a time zone; {remedy}")
        return zones[folded(name)]

    def times(self, after: float, until: float) -> Iterator[datetime]:
        for time in CronSim(self.cron, datetime.fromtimestamp(after, ZoneInfo(self.timezone))):
            if time.timestamp() > until:
                return
            # In the hour that repeats when the clocks go back, cronsim names that time's first passing again.
            if time.timestamp() > after:
                yield time

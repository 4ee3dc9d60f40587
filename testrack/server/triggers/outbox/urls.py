"""The kinds of URL by which settings name the outside world."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from testrack.core.job_file.mapping import refuse
from testrack.core.job_file.values import Word, shaped


def _without_password(url: Any) -> Any:
    scheme, _, rest = str(url).strip().partition("://")
    if scheme.lower() in ("http", "https") and "@" in rest.partition("/")[0]:
        refuse("would show its password in every run; give git an SSH key or a credential helper instead")
    return url


GitUrl = Annotated[Word, BeforeValidator(_without_password)]
HttpUrl = Annotated[Word, shaped(r"(?i)https?://[^\s/]\S*", "write a URL that starts with https://")]

"""The JSON Schema of job files. Run as a module, it prints docs/job.schema.json."""

import json
from typing import Any

from pydantic import Field, create_model
from pydantic.json_schema import GenerateJsonSchema

from testrack.core.job_file.job import Expectation, Job
from testrack.core.job_file.kinds import KINDS
from testrack.core.job_file.values import Many


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def job_file_schema() -> dict[str, Any]:
    """A file can name other files, which a validated job cannot."""
    job_file = create_model(
        "Testrack job",
        __base__=Job,
        __doc__=Job.__doc__,
        include=(Many[str], Field(default=(), description="Files of shared definitions, merged in order.")),
        expectations=(
            Many[Expectation | str],
            Field(default=(), description="Known failures, flakes and skips, or files that list them."),
        ),
    )
    schema = job_file.model_json_schema(schema_generator=_ForEditors)
    # Either may come from an included file, and a file of shared definitions needs neither.
    del schema["required"]
    for suite in KINDS.values():  # So may a suite's program.
        del schema["$defs"][suite.__name__]["required"]
    return {"$schema": _ForEditors.schema_dialect, **schema}


if __name__ == "__main__":
    print(json.dumps(job_file_schema(), indent=2))

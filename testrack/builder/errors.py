"""The ways in which a build ends without a bundle."""

from testrack.core.errors import TestrackError, ToolError

# The server keeps only the reason for which a builder declined, and knows these two kinds by their start.
BUILDER_FAILED = "the builder failed"
CONDITION_IS_FALSE = "the preset's condition is false on this builder"


class BuildError(TestrackError):
    """The source or the recipe is at fault."""

    exit_status = 1


class LackingError(ToolError):
    """A check before the first step found that this builder lacks something that another may have."""


class BreakdownError(ToolError):
    """The builder failed a build that had started. Another may try, but the build is never just skipped."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{BUILDER_FAILED}: {cause}")

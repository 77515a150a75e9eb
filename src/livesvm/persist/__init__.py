"""Saved data as plain trees: decode, migrate, check. Building objects from a tree is the caller's job."""

FORMAT = 2


class ModelFileError(ValueError):
    """The file is damaged, is not a livesvm model, or comes from a newer livesvm."""


def require_known_format(format: int, source: object) -> None:
    if type(format) is not int or format < 1:
        raise ValueError(f"there is no format {format!r}")
    if format > FORMAT:
        raise ModelFileError(f"{source} has format {format}, from a newer livesvm. Upgrade livesvm to open it.")

"""An exception as one sentence for a user."""


def describe(error: BaseException) -> str:
    """The file and the cause. An error that bad input does not explain keeps the name of its type."""
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, OSError | ValueError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")

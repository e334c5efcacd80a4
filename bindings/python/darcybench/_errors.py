"""The package's exceptions. Failing to converge is a status, not an exception."""

from numpy.linalg import LinAlgError


class Error(Exception):
    """The base of the package's exceptions."""


class InvalidInputError(Error, ValueError):
    """A shape, an index, a value, a setting or the order of the calls is invalid."""


class SingularPivotError(Error, LinAlgError):
    """The factorisation met a singular block."""


class DeviceError(Error, RuntimeError):
    """The device is missing or has failed."""


class OutOfMemoryError(Error, MemoryError):
    """The host or the device has too little memory."""


class ReadError(Error, OSError):
    """A file is missing, unreadable or malformed."""

"""Turns keyword arguments into the library's options, which checks their names and values."""

from collections.abc import Mapping
from operator import index
from os import PathLike
from typing import Literal, TypedDict

from ._errors import InvalidInputError


class Settings(TypedDict, total=False):
    """The flags of `darcybench solve`, with `_` for `-`. An omitted or `None` setting has its default."""

    device: str | None
    threads: int | None
    work_group: int | None
    precond: Literal["auto", "none", "kk", "cpr", "ilu0", "block-jacobi", "ras", "ainv"]
    krylov: Literal["auto", "bicgstab", "fgmres"]
    precision: Literal["mixed", "double"]
    parts: int | None
    overlap: int
    overlap_threshold: float | None
    schedule: str
    pressure_index: int | None
    weights: str
    rebuild: Literal["auto", "always", "never"]
    repartition: Literal["auto", "always", "never"]
    repair: bool
    record: str | PathLike[str] | None


def format_options(settings: Mapping[str, object]) -> list[tuple[str, str]]:
    def format_value(value: object) -> str:
        return ("on" if value else "off") if isinstance(value, bool) else str(value)

    return [(name, format_value(value)) for name, value in settings.items() if value is not None]


def check_count(name: str, count: int | None) -> None:
    if count is not None and not 0 <= index(count) < 2**63:
        raise InvalidInputError(f"{name} must be from 0 to 2**63 - 1, got {count}")

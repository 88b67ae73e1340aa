"""The options that settle what a table's file leaves open, and the limits on its size."""

import codecs
import json
import shlex
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from cvtrack.exceptions import InputError

ColumnType = Literal["number", "category", "text", "date"]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class ReadOptions(BaseModel):
    """How to read the table. Each option also takes a string, from `--read KEY=VALUE`."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    sheet: str | None = Field(
        default=None, description="The name of the Excel sheet, or else its position from 1."
    )
    header_row: int | None = Field(
        default=None, ge=1, description="The row that holds the column names, from 1."
    )
    separator: str | None = Field(
        default=None, description="The character between cells, or `tab` or `space`."
    )
    quotes: bool = Field(
        default=True,
        description='Whether double quotes enclose cells. If false, " is a plain character.',
    )
    encoding: str | None = Field(
        default=None, description="The text encoding, such as utf-8 or cp1252."
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark. The other one groups thousands."
    )
    date_format: tuple[str, ...] = Field(
        default=(), description="One or more strptime formats, such as %d/%m/%Y."
    )
    missing: tuple[str, ...] = Field(
        default=(), description="More spellings of a missing value, such as -999."
    )
    not_missing: tuple[str, ...] = Field(
        default=(), description="Usual spellings of a missing value that are real, like NA."
    )
    types: dict[str, ColumnType] = Field(
        default={}, description="Columns to read as number, category, text or date."
    )
    drop_incomplete: bool = Field(
        default=False, description="Drop rows that lack a target, group, time or weight."
    )

    @field_validator("date_format", "missing", "not_missing", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str | int | float) else value

    @field_validator("types", mode="before")
    @classmethod
    def _pairs(cls, value: Any) -> Any:
        if isinstance(value, list):
            value = ",".join(map(str, value))
        if not isinstance(value, str):
            return value
        pairs = (pair.rpartition(":") for pair in value.split(","))
        return {name.strip(): kind.strip() for name, _, kind in pairs}

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        value = value and _SEPARATOR_NAMES.get(value, value)
        if value is not None and (len(value) != 1 or value in '"\r\n'):
            raise ValueError(
                "give one character other than a quote or line end, or `tab` or `space`"
            )
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            "a".encode("utf-8" if value is None else value)
        except LookupError:
            raise ValueError(
                "give the name of a text encoding, such as utf-8, utf-16 or cp1252"
            ) from None
        return value and codecs.lookup(value).name


def show_read_option(key: str, value: Any) -> str:
    """Return an option as it is typed on the command line and in the experiment file."""
    if isinstance(value, dict):
        typed = ",".join(f"{name}:{kind}" for name, kind in value.items())
    else:
        typed = value if isinstance(value, str) else json.dumps(value)
    flag = f"--read {shlex.quote(f'{key}={typed}')}"
    in_file = f"read: {{{key}: {json.dumps(value, ensure_ascii=False)}}}"
    return f"`{flag}` (in the experiment file, `{in_file}`)"


LIMITS = {"bytes": 2**31, "cells": 200_000_000, "columns": 100_000}
"""How large a table may be. A small file can unpack to far more than memory holds."""


def check_size(
    count: int, unit: str, remedy: str = "Use a sample of the rows, or fewer columns."
) -> None:
    """Raise `InputError` if a table has more bytes, cells or columns than its limit."""
    if count > LIMITS[unit]:
        raise InputError(
            f"Unpacked, the table is past the limit of {LIMITS[unit]:,} {unit}. {remedy}"
        )

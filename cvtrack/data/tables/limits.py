"""How large a table may be. A small file can unpack to far more than memory holds."""

from cvtrack.exceptions import InputError

LIMITS = {"bytes": 2**31, "cells": 200_000_000, "columns": 100_000}


def check_size(
    count: int, unit: str, remedy: str = "Use a sample of the rows, or fewer columns."
) -> None:
    if count > LIMITS[unit]:
        raise InputError(
            f"Unpacked, the table is past the limit of {LIMITS[unit]:,} {unit}. {remedy}"
        )

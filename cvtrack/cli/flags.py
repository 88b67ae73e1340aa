"""Command-line flags, made from the declarations in `config.options`."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from cvtrack.common.messages import verbosity
from cvtrack.config.options import ExperimentFile, Flag
from cvtrack.exceptions import InputError

Settings = dict[str, Any]
"""The options that were typed, under their keys in the experiment file."""

ALL_OPTIONS = tuple(name for name in ExperimentFile.model_fields if name != "data")
"""Every key of the experiment file but `data`, which is typed as an argument."""

_METAVARS = {"list": "A,B", "pairs": "KEY=VALUE"}


def with_flags(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command a flag for each of these options. It gets those typed as `settings`."""

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        @wraps(function)
        def command(**arguments: Any) -> None:
            typed = {name: arguments.pop(name) for name in names}
            settings = {
                name: _parse(name, value) for name, value in typed.items() if value is not None
            }
            with verbosity(settings.get("verbose", True)):
                function(**arguments, settings=settings)

        own = dict(signature(function).parameters)
        del own["settings"]
        vars(command)["__signature__"] = Signature([*own.values(), *map(_parameter, names)])
        return command

    return decorate


def flag_name(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def as_flag(option: str, value: object) -> str:
    """Return one word of a command line that gives a plain value to an option."""
    if isinstance(value, bool):
        return flag_name(option) if value else _negated_flag(option)
    return f"{flag_name(option)}={value}"


def fold_switch_values(words: list[str]) -> list[str]:
    """Turn `--log_model false` into `--no-log-model`. It is how `mlflow run -P` passes a switch."""
    switches = {flag_name(name): name for name in ALL_OPTIONS if _typed_as(name) is bool}
    folded: list[str] = []
    for word in words:
        option = switches.get(folded[-1].replace("_", "-")) if folded else None
        if option and word.lower() in ("true", "false"):
            folded[-1] = as_flag(option, word.lower() == "true")
        else:
            folded.append(word)
    return folded


def _flag_of(option: str) -> Flag:
    metadata = ExperimentFile.model_fields[option].metadata
    return next((item for item in metadata if isinstance(item, Flag)), Flag())


def _negated_flag(option: str) -> str:
    return _flag_of(option).alias or flag_name(f"no_{option}")


def _alternatives(option: str) -> list[Any]:
    """Return the members of an option's union or literal, without None."""
    annotation = ExperimentFile.model_fields[option].annotation
    if get_origin(annotation) is Literal:
        return [annotation]
    return [member for member in get_args(annotation) or [annotation] if member is not NoneType]


def _typed_as(option: str) -> Any:
    """Return the type that an option's flag is parsed to. Text is left for the option to check."""
    flag = _flag_of(option)
    if flag.form != "value":
        return list[str]
    alternatives = _alternatives(option)
    return flag.parse_as or (alternatives[0] if alternatives in ([bool], [int], [float]) else str)


def _metavar(option: str) -> str | None:
    flag, first = _flag_of(option), _alternatives(option)[0]
    if get_origin(first) is Literal:
        return "|".join(get_args(first))
    return flag.metavar or _METAVARS.get(flag.form) or ("N" if first is int else None)


def _parameter(option: str) -> Parameter:
    """Return the function parameter from which Typer makes an option's flag."""
    kind = _typed_as(option)
    if kind is bool:
        names = [f"{flag_name(option)}/{_negated_flag(option)}"]
    else:
        # `mlflow run -P n_jobs=1` arrives with an underscore.
        spellings = [flag_name(option), f"--{option}", _flag_of(option).alias]
        names = list(dict.fromkeys(filter(None, spellings)))
    help_text = ExperimentFile.model_fields[option].description
    details = typer.Option(*names, help=help_text, metavar=_metavar(option), show_default=False)
    return Parameter(
        option, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, details]
    )


def _parse(option: str, typed: Any) -> Any:
    form = _flag_of(option).form
    if form == "values":
        return typed[0] if len(typed) == 1 else typed
    if form == "list":
        return [item.strip() for text in typed for item in text.split(",") if item.strip()]
    return parse_pairs(typed) if form == "pairs" else typed


def parse_pairs(pairs: list[str]) -> dict[str, Any]:
    """Return `KEY=VALUE` texts as a dict. A key that is repeated gets a list."""
    by_key: dict[str, list[str]] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{pair!r} has no value. Write it as KEY=VALUE.")
        by_key.setdefault(key.strip(), []).append(value)
    return {key: values[0] if len(values) == 1 else values for key, values in by_key.items()}

"""The bodies of agents and actions are Jinja templates. They may be a stranger's, so they are boxed in."""

from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment

_MAX_CHARS = 1_000_000


class TemplateFault(Exception):
    def __init__(self, reason: str, line: int) -> None:
        super().__init__(reason)
        self.line = line


def check(body: str) -> None:
    if _is_template(body):
        from jinja2 import TemplateSyntaxError

        try:
            _environment().from_string(body)
        except TemplateSyntaxError as error:
            raise TemplateFault(error.message or "bad template", error.lineno) from error
        except RecursionError as error:
            raise TemplateFault("it is nested too deeply", 1) from error


def render(body: str, **values: Any) -> str:
    if not _is_template(body):
        return body
    pieces, length = [], 0
    try:
        for piece in _environment().from_string(body).generate(values):
            pieces.append(piece)
            if (length := length + len(piece)) > _MAX_CHARS:
                raise ValueError(f"it gives more than {_MAX_CHARS:,} characters")
    except Exception as error:  # a template can raise whatever its expressions do
        from traceback import extract_tb

        lines = [frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == "<template>"]
        raise TemplateFault(str(error), (lines and lines[-1]) or 1) from error
    return "".join(pieces)


def _is_template(body: str) -> bool:
    return any(opening in body for opening in ("{{", "{%", "{#"))


@cache
def _environment() -> "Environment":
    from jinja2 import ChainableUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class Boxed(ImmutableSandboxedEnvironment):
        intercepted_binops = frozenset({"*", "**"})

        def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
            if operator == "**" or any(isinstance(side, int) and side > 1000 for side in (left, right)):
                raise ValueError(f"`{operator}` could give too large a value")
            return super().call_binop(context, operator, left, right)

    environment = Boxed(undefined=ChainableUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.globals.clear()  # without `range`, a loop can only run over what it was given
    return environment

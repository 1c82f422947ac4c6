"""The shapes of requests and answers, for validation and the OpenAPI description."""

from typing import Annotated, Any

from msgspec import Meta, Struct, json
from pydantic import BaseModel
from starlette.responses import Response

from ...models.decisions import Decision, LiveDecision
from ...models.modulation_results import ModulationDecision
from ...models.tracking.emitters import Emitter

_REFERENCE = "#/components/schemas/{name}"


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.encode(content)


class Decisions(Struct):
    decisions: list[Decision]


class Modulations(Struct):
    decisions: list[ModulationDecision]


class History(Struct):
    decisions: list[LiveDecision]
    next_before: Annotated[int | None, Meta(description="Pass as `before` for the next page")]


class Name(BaseModel):
    name: str


class Named(Name):
    id: str

    @staticmethod
    def of(emitter: Emitter) -> "Named":
        return Named(name=emitter.name, id=emitter.id)


class Problem(BaseModel):
    detail: str


PROBLEMS: dict[int | str, dict[str, Any]] = {"4XX": {"model": Problem}, 503: {"model": Problem}}


def answers(kind: type[Struct]) -> dict[int | str, dict[str, Any]]:
    """A route's answer in the OpenAPI description. FastAPI itself describes only pydantic's types."""
    return {200: {"content": {Json.media_type: {"schema": {"$ref": _REFERENCE.format(name=kind.__name__)}}}}}


def components() -> dict[str, Any]:
    return json.schema_components([Decisions, Modulations, History], ref_template=_REFERENCE)[1]

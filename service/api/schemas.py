"""The shapes of requests and answers, for validation and the OpenAPI description."""

from typing import Annotated, Any

from msgspec import Meta, Struct, json
from pydantic import BaseModel, Field
from starlette.responses import Response

from ...models.decisions import Decision, LiveDecision
from ...models.modulation_results import ModulationDecision
from ..state.corrections import Corrected

_REFERENCE = "#/components/schemas/{name}"


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.encode(content)


class Samples(Struct):
    i: list[float]
    q: list[float]


class Bursts(Struct):
    bursts: list[Samples]


class Decisions(Struct):
    decisions: list[Decision]


class Modulations(Struct):
    decisions: list[ModulationDecision]


class History(Struct):
    decisions: list[LiveDecision]
    next_before: Annotated[int | None, Meta(description="Pass as `before` for the next page")]


class Name(BaseModel):
    name: str


class GroupName(Name):
    merge: bool = Field(default=False, description="Add the group to the emitter that has this name or id")


class Merge(BaseModel):
    into: str = Field(description="An emitter's name or id")


class Named(Name):
    id: str
    edit: int = Field(description="For `/edits/{edit}/undo`")

    @staticmethod
    def of(corrected: Corrected) -> "Named":
        return Named(name=corrected.emitter.name, id=corrected.emitter.id, edit=corrected.edit)


class Problem(BaseModel):
    detail: str


PROBLEMS: dict[int | str, dict[str, Any]] = {"4XX": {"model": Problem}, 503: {"model": Problem}}


def reference(kind: type[Struct]) -> dict[str, str]:
    """For the OpenAPI description. FastAPI itself describes only pydantic's types."""
    return {"$ref": _REFERENCE.format(name=kind.__name__)}


def answers(kind: type[Struct]) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {Json.media_type: {"schema": reference(kind)}}}}


def components() -> dict[str, Any]:
    return json.schema_components([Bursts, Decisions, Modulations, History], ref_template=_REFERENCE)[1]

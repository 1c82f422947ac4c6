"""The shapes of requests and answers, for validation and the OpenAPI description."""

from typing import Any, Literal

import orjson
from pydantic import BaseModel, Field
from starlette.responses import Response


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return orjson.dumps(content)


class Burst(BaseModel):
    start: int = Field(description="Samples from the beginning of the file or stream")
    length: int
    snr_db: float | None
    carrier_offset_hz: float | None
    claimed_id: str | None


class Decision(Burst):
    decision: Literal["known", "unknown", "undecided"]
    reason: str | None = Field(description="Why it is undecided")
    emitter: str | None
    nearest: str | None
    outlier_probability: float | None
    outlier_score: float | None = Field(description="Larger is more unknown; the threshold is applied to it")
    model: str
    gallery: int


class LiveDecision(Decision):
    id: int
    time: str = Field(description="UTC")
    source: str
    sources: list[str] = Field(description="All that heard this transmission")
    transmission: int = Field(description="The id of its first hearing")
    burst: str | None = Field(default=None, description="The id that a sensor gave it")
    group: int | None
    mismatch: bool


class Decisions(BaseModel):
    decisions: list[Decision]


class Modulation(Burst):
    modulation: str = Field(description="In lower case, or `unknown`")
    jammer: Literal["tone", "swept", "pulsed"] | None = Field(description="The kind that was removed")
    carrier: float | None = Field(description="In cycles per sample, as are the next three")
    bandwidth: float | None
    symbol_rate: float | None
    cyclic_frequencies: list[float]
    bandwidth_hz: float | None
    symbol_rate_hz: float | None
    cyclic_frequencies_hz: list[float] | None


class Modulations(BaseModel):
    decisions: list[Modulation]


class History(BaseModel):
    decisions: list[LiveDecision]
    next_before: int | None = Field(description="Pass as `before` for the next page")


class Name(BaseModel):
    name: str


class Problem(BaseModel):
    detail: str


PROBLEMS: dict[int | str, dict[str, Any]] = {"4XX": {"model": Problem}, 503: {"model": Problem}}

"""The query parameters that pages and the API share."""

from typing import Annotated

from fastapi import Query

PatientId = Annotated[str, Query(alias="id")]
Search = Annotated[str, Query(alias="q", max_length=128)]
PageNumber = Annotated[int, Query(alias="page", ge=1, le=10_000)]

"""A whole recording in one request: an E4 zip or an EmbracePlus file."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import HTTPException
from more_itertools import chunked

from moodwatch.errors import InputError
from moodwatch.events import Chunk
from moodwatch_services.gateway.reception import Door, Receipt, Reception, Refused

SUFFIX_OF_MEDIA_TYPE = {"application/zip": ".zip", "application/avro": ".avro"}
_CHUNKS_PER_BATCH = 50
_SENSORS = Door(("chunk",), "sensors")


async def receive_upload(
    reception: Reception, patient_id: str, media_type: str, body: AsyncIterator[bytes]
) -> Receipt:
    if media_type not in SUFFIX_OF_MEDIA_TYPE:
        raise HTTPException(415, f"Content-Type must be {' or '.join(SUFFIX_OF_MEDIA_TYPE)}")
    with TemporaryDirectory() as folder:
        path = Path(folder, "upload").with_suffix(SUFFIX_OF_MEDIA_TYPE[media_type])
        with path.open("wb") as file:
            async for piece in body:
                file.write(piece)

        def read() -> Iterator[Chunk]:
            from moodwatch.io import chunks_of_recording  # with pandas, which few gateways need

            return (known.event for known in chunks_of_recording(patient_id, path, None))

        try:
            # Reading it through first means that a damaged file is refused whole.
            await asyncio.to_thread(lambda: sum(1 for _ in read()))
        except InputError as error:
            name = Path(str(error.path)).relative_to(folder)
            raise HTTPException(422, f"{name}: {error.cause}") from None

        receipt, batches = Receipt(), chunked(read(), _CHUNKS_PER_BATCH)
        while batch := await asyncio.to_thread(next, batches, None):
            part = await reception.receive(_SENSORS, batch)
            seen = receipt.accepted + len(receipt.rejected)
            receipt.accepted += part.accepted
            receipt.rejected += [Refused(index=seen + one.index, reason=one.reason) for one in part.rejected]
        return receipt

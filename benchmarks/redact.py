"""De-identification beside stock Presidio: accuracy on ASQ-PHI (Weatherhead et al. 2026), speed on MTSamples.

The rules were written against the first half of ASQ-PHI, so the second half gives the fair figure.
PRESIDIO_PYTHON names an interpreter that has presidio-analyzer and en_core_web_lg.
"""

import json
import os
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

from support.real_data import real_data, transcriptions

from moodwatch.privacy import redact
from moodwatch.privacy.lexicon import lexicon
from moodwatch.privacy.words import MARK, Span, marked

# Each is repeated up to a note's limit, to show that no shape of text is slow.
AWKWARD = (
    "a",
    "1",
    "1-",
    "1.",
    "a.",
    "a-",
    "A ",
    "Ann ",
    "Dr. ",
    "Elm Clinic, ",
    "1 ",
    " ",
    "a@",
    "MRN ",
    "May 1 ",
)


def words_of(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", MARK.sub(" ", text)))


def accuracy(queries: list[dict], outputs: list[str]) -> dict[str, float]:
    """An identifier is covered whole if none of its words is left."""
    covered, others, lost = [], Counter(), Counter()
    for query, output in zip(queries, outputs, strict=True):
        values, rest = [identifier["value"] for identifier in query["identifiers"]], query["text"]
        for value in sorted(values, key=len, reverse=True):
            rest = rest.replace(value, " ")
        leaked = words_of(output) - words_of(rest)
        covered += [not (leaked & words_of(value)) for value in values]
        others += words_of(rest)
        lost += words_of(rest) - words_of(output)
    named_drugs = [
        word for word in others if word.lower() in lexicon().drugs and word.lower() not in lexicon().ordinary
    ]
    return {
        "identifiers": len(covered),
        "covered_whole": round(sum(covered) / len(covered), 4),
        "other_words_kept": round(1 - lost.total() / others.total(), 4),
        "drug_mentions": sum(others[word] for word in named_drugs),
        "drug_mentions_lost": sum(lost[word] for word in named_drugs),
    }


def timed(texts: list[str]) -> tuple[list[str], float]:
    began_s = time.process_time()
    return [redact(text) for text in texts], time.process_time() - began_s


def presidio(queries: list[dict], notes: list[str]) -> tuple[dict[str, float], float] | None:
    """Its accuracy on the queries, and its CPU seconds on the notes."""
    if not (python := os.environ.get("PRESIDIO_PYTHON")):
        return None
    texts = {"queries": [query["text"] for query in queries], "notes": notes}
    command = [python, Path(__file__).with_name("support") / "presidio_peer.py"]
    answers = json.loads(subprocess.check_output(command, input=json.dumps(texts), text=True))
    outputs = [
        marked(text, (Span(start, end, "ID") for start, end in spans))
        for text, spans in zip(texts["queries"], answers["queries"]["spans"], strict=True)
    ]
    return accuracy(queries, outputs), answers["notes"]["cpu_s"]


def main() -> None:
    lines = (real_data() / "clinical" / "asq_phi" / "queries.jsonl").read_text("utf-8").splitlines()
    queries, half = [json.loads(line) for line in lines], len(lines) // 2
    notes = transcriptions("psychiatry.csv")
    _, loading_s = timed(["Ann Lee takes Latuda."])
    outputs, _ = timed([query["text"] for query in queries])
    redacted, notes_s = timed(notes)
    before, after = words_of(" ".join(notes)), words_of(" ".join(redacted))
    peer = presidio(queries[half:], notes)
    results = {
        "first_half": accuracy(queries[:half], outputs[:half]),
        "second_half": accuracy(queries[half:], outputs[half:]),
        "presidio_second_half": peer and peer[0],
        "psychiatric_words_kept": round((before & after).total() / before.total(), 4),
        "loading_s": round(loading_s, 2),
        "characters_per_s": round(sum(map(len, notes)) / notes_s),
        "speedup": peer and round(peer[1] / notes_s, 1),
        "slowest_full_note_s": round(max(timed([unit * (100_000 // len(unit))])[1] for unit in AWKWARD), 2),
    }
    print(json.dumps(results))


if __name__ == "__main__":
    main()

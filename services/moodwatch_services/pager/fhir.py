"""An onset alert for the site's own health record: a FHIR R4 Flag, and a RiskAssessment for each round."""

import json
import re
from contextlib import suppress
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from moodwatch.alerts import Route
from moodwatch.events import Alert
from moodwatch.store.care import DEFERRAL
from moodwatch.times import HORIZON_DAYS
from moodwatch_services.pager.http import Answer, Line, Request
from moodwatch_services.pager.messages import Message, Reply

ALERT_SYSTEM = "urn:moodwatch:alert"
_HL7 = "http://terminology.hl7.org/CodeSystem"
_HORIZON = timedelta(days=HORIZON_DAYS)
_HIGH_PRIORITY = {
    "url": "http://hl7.org/fhir/StructureDefinition/flag-priority",
    "valueCodeableConcept": {"coding": [{"system": "http://hl7.org/fhir/flag-priority-code", "code": "PH"}]},
}
_SEARCH_ESCAPES = str.maketrans({sign: f"\\{sign}" for sign in "\\|,$"})
# The server's own words may quote the patient, so a refusal is told by its issue code, if it is one of these.
_ISSUES = {
    "not-found": "the record does not know the patient",
    "multiple-matches": "several patients in the record have this id",
    "deleted": "the record has deleted the patient or the alert",
    **dict.fromkeys(("conflict", "duplicate"), "the alert conflicts with what the record holds"),
    **dict.fromkeys(("business-rule", "forbidden", "suppressed"), "a rule of the record forbids it"),
    **dict.fromkeys(
        (
            "invalid",
            "structure",
            "required",
            "value",
            "invariant",
            "code-invalid",
            "too-long",
            "not-supported",
        ),
        "the record does not accept the content",
    ),
}
# HAPI gives every error the code `processing`, so then the status has to tell.
_ISSUE_OF_STATUS = {404: "not-found", 409: "conflict", 410: "deleted", 412: "multiple-matches"}
_ROUTE_STATUSES = (401, 407, 408, 429, 503)
_ROUTE_ISSUES = {"login", "expired", "unknown", "transient", "throttled", "timeout", "lock-error", "no-store"}

Resource = dict[str, Any]


async def send_to_record(line: Line, route: Route, message: Message) -> Reply:
    headers = {"accept": "application/fhir+json"}
    if route.secret:
        headers["authorization"] = f"Bearer {route.secret_text}"
    capabilities = Request("GET", headers, path="metadata")
    if message.alert_id is None:  # a test writes nothing into the record
        return await line.send(capabilities)
    alert = message.alert
    if alert and alert.kind != "onset":  # a follow-up that was left by an earlier route of this name
        return Reply("sent")
    bundle = transaction(alert, route.identifier_system or "") if alert else _closing(message.alert_id)
    headers = headers | {"content-type": "application/fhir+json"}
    answer = await line.exchange(Request("POST", headers, json.dumps(bundle).encode()))
    status, codes = answer.status or 0, _issue_codes(answer)
    if status < 400 or status in _ROUTE_STATUSES or _ROUTE_ISSUES & {*codes}:
        return answer.reply
    # Not every server can patch, and some say so with a 500. That must not hold up other patients' alerts.
    if alert is None and (status < 500 or status == 501 or (status == 500 and codes)):
        return Reply("refused", f"HTTP {status}: the Flag of an erased patient was not set to inactive")
    if alert is None or not codes:
        return answer.reply
    if status >= 500:  # never refused, since a server whose database is down may still give its capabilities
        is_up = not answer.reply.retry_after_s and (await line.send(capabilities)).outcome == "sent"
        return Reply("deferred", f"HTTP {status}: {DEFERRAL}") if is_up else answer.reply
    if answer.reply.outcome != "refused" and not _is_about_patient(answer, alert.patient_id):
        is_general = status in (403, 405, 406, 415) and not {"business-rule", "suppressed"} & {*codes}
        # A wrong base URL can get the same 404 and OperationOutcome, but then it has no capabilities either.
        if is_general or (await line.exchange(capabilities)).status in (400, 404, 410):
            return answer.reply
    code = next((code for code in codes if code in _ISSUES), _ISSUE_OF_STATUS.get(status))
    return Reply("refused", f"HTTP {status}, {code}: {_ISSUES[code]}" if code else f"HTTP {status}")


def _issue_codes(answer: Answer) -> list[str]:
    """Empty unless the answer is an OperationOutcome."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        if (outcome := json.loads(answer.body))["resourceType"] == "OperationOutcome":
            errors = (
                one for one in outcome["issue"] if one.get("severity") not in ("warning", "information")
            )
            return [str(issue.get("code")) for issue in errors]
    return []


def _is_about_patient(answer: Answer, patient_id: str) -> bool:
    signs = rf"Patient\?|Bundle\.entry|(?<![\w./-]){re.escape(patient_id)}(?![\w/-])"
    return bool(re.search(signs, answer.body.decode(errors="replace")))


def _closing(alert_id: str) -> Resource:
    """A patch, since a whole Flag would have to name the patient."""
    parts = [
        {"name": "type", "valueCode": "replace"},
        {"name": "path", "valueString": "Flag.status"},
        {"name": "value", "valueCode": "inactive"},
    ]
    entry = {
        "resource": {"resourceType": "Parameters", "parameter": [{"name": "operation", "part": parts}]},
        "request": {"method": "PATCH", "url": _search("Flag", ALERT_SYSTEM, alert_id)},
    }
    return {"resourceType": "Bundle", "type": "transaction", "entry": [entry]}


def transaction(alert: Alert, patient_system: str) -> Resource:
    """Each resource is put under its identifier, so that a repeat changes nothing."""
    common: Resource = {"subject": {"reference": _search("Patient", patient_system, alert.patient_id)}}
    if not alert.may_share:  # a portal must not show it to the patient
        common["meta"] = {"security": [{"system": f"{_HL7}/v3-ActCode", "code": "NOPAT"}]}
    resources = {alert.alert_id: _flag(alert), f"{alert.alert_id}-{alert.round}": _risk_assessment(alert)}
    entries = [
        {
            "resource": resource | common | {"identifier": [{"system": ALERT_SYSTEM, "value": value}]},
            "request": {"method": "PUT", "url": _search(resource["resourceType"], ALERT_SYSTEM, value)},
        }
        for value, resource in resources.items()
    ]
    return {"resourceType": "Bundle", "type": "transaction", "entry": entries}


def _flag(alert: Alert) -> Resource:
    period = {"start": alert.time.isoformat()}
    if alert.status == "resolved":
        period["end"] = max([alert.time, *(step.time for step in alert.history)]).isoformat()
    flag: Resource = {
        "resourceType": "Flag",
        "status": "inactive" if alert.status == "resolved" else "active",
        "category": [{"coding": [{"system": f"{_HL7}/flag-category", "code": "clinical"}]}],
        "code": {"text": _title(alert)},
        "period": period,
    }
    return flag | {"extension": [_HIGH_PRIORITY]} if alert.is_urgent else flag


def _title(alert: Alert) -> str:
    if alert.is_emergency:
        return "Thoughts of death or self-harm"
    if alert.openings[-1].limits:
        return f"Safety limit passed, with {alert.polarity} signs"
    return f"Early warning of a {alert.polarity} episode"


def _risk_assessment(alert: Alert) -> Resource:
    assessment: Resource = {
        "resourceType": "RiskAssessment",
        "status": "preliminary",
        "occurrenceDateTime": alert.opened.isoformat(),
    }
    if alert.openings[-1].limits:  # a limit says what is so now, and predicts nothing
        method = "A safety limit in moodwatch, research software"
        return assessment | {"method": {"text": method}, "note": [{"text": "; ".join(alert.reasons)}]}
    method = "Clinician's judgement" if alert.raised_by else "moodwatch, research software"
    return assessment | {"method": {"text": method}, "prediction": [_prediction(alert)]}


def _prediction(alert: Alert) -> Resource:
    prediction: Resource = {
        "outcome": {"text": f"Onset of a {alert.polarity} episode"},
        "qualitativeRisk": {"text": "Raised"},
        "whenPeriod": {"start": alert.opened.isoformat(), "end": (alert.opened + _HORIZON).isoformat()},
        "rationale": "; ".join(alert.reasons),
    }
    # The detector's ranking is no probability, and FHIR's probability is a percentage.
    if alert.risk_scale == "probability" and alert.paged_risk is not None:
        prediction["probabilityDecimal"] = round(100 * alert.paged_risk, 1)
    return prediction


def _search(kind: str, system: str, value: str) -> str:
    token = "|".join(part.translate(_SEARCH_ESCAPES) for part in (system, value))
    return f"{kind}?identifier={quote(token, safe='')}"

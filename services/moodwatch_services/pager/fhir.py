"""An onset alert for the site's own health record: a FHIR R4 Flag, and a RiskAssessment for each round."""

import json
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from moodwatch.alerts.routing import Route
from moodwatch.events import Alert
from moodwatch.horizon import HORIZON_DAYS
from moodwatch_services.pager.http import Request
from moodwatch_services.pager.messages import Message

ALERT_SYSTEM = "urn:moodwatch:alert"
_HL7 = "http://terminology.hl7.org/CodeSystem"
_HORIZON = timedelta(days=HORIZON_DAYS)
_SEARCH_ESCAPES = str.maketrans({sign: f"\\{sign}" for sign in "\\|,$"})

Resource = dict[str, Any]


def fhir_request(route: Route, message: Message) -> Request:
    headers = {"accept": "application/fhir+json"}
    if route.secret:
        headers["authorization"] = f"Bearer {route.secret_text}"
    if message.alert is None:  # a test writes nothing into the record
        return Request("GET", headers, path="metadata")
    bundle = transaction(message.alert, route.identifier_system or "")
    return Request("POST", headers | {"content-type": "application/fhir+json"}, json.dumps(bundle).encode())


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
    return {
        "resourceType": "Flag",
        "status": "inactive" if alert.status == "resolved" else "active",
        "category": [{"coding": [{"system": f"{_HL7}/flag-category", "code": "clinical"}]}],
        "code": {"text": f"Early warning of a {alert.polarity} episode"},
        "period": period,
    }


def _risk_assessment(alert: Alert) -> Resource:
    prediction: Resource = {
        "outcome": {"text": f"Onset of a {alert.polarity} episode"},
        "qualitativeRisk": {"text": "Raised"},
        "whenPeriod": {"start": alert.opened.isoformat(), "end": (alert.opened + _HORIZON).isoformat()},
        "rationale": "; ".join(alert.reasons),
    }
    # The detector's ranking is no probability, and FHIR's probability is a percentage.
    if alert.risk_scale == "probability" and alert.paged_risk is not None:
        prediction["probabilityDecimal"] = round(100 * alert.paged_risk, 1)
    return {
        "resourceType": "RiskAssessment",
        "status": "preliminary",
        "method": {"text": "Clinician's judgement" if alert.raised_by else "moodwatch, research software"},
        "occurrenceDateTime": alert.opened.isoformat(),
        "prediction": [prediction],
    }


def _search(kind: str, system: str, value: str) -> str:
    token = "|".join(part.translate(_SEARCH_ESCAPES) for part in (system, value))
    return f"{kind}?identifier={quote(token, safe='')}"

"""The deployment files against the code. Whether they start needs Docker, and is not tested."""

import re
from pathlib import Path

import yaml
from prometheus_client import REGISTRY

import moodwatch_services.gateway.app  # noqa: F401 (registers the gateway's metrics)
from moodwatch.store import open_embedded
from moodwatch_services.cli.serve import Role
from moodwatch_services.doctor.environment import VARIABLES
from moodwatch_streams.metrics import StoreCollector

ROOT = Path(__file__).parents[2]


def test_compose_runs_every_role_with_real_settings_and_no_default_password():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"].values()
    variables = [pair for service in services for pair in service.get("environment", {}).items()]

    assert {word for service in services for word in service.get("command", [])} >= set(Role)
    assert {name for name, _ in variables if name.startswith("MOODWATCH_")} <= VARIABLES
    assert all(":?" in value for name, value in variables if "PASSWORD" in name)
    assert all("127.0.0.1:" in port for service in services for port in service.get("ports", []))


def test_compose_builds_the_image_once_and_never_pulls_it():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    roles = {name: own for name, own in services.items() if own["image"] == services["init"]["image"]}

    assert [name for name, own in services.items() if "build" in own] == ["init"]
    assert {own.get("pull_policy") for own in roles.values()} == {"never"}
    # Starting one role alone must build the image too. The doctor only examines what is running.
    assert {name for name, own in roles.items() if "init" not in own["depends_on"]} == {"init", "doctor"}


def test_the_prometheus_rules_use_metrics_that_exist(tmp_path):
    exported = {
        metric.name for metric in (*REGISTRY.collect(), *StoreCollector(open_embedded(tmp_path)).collect())
    }
    used = re.findall(r"moodwatch_\w+", (ROOT / "deploy/prometheus/rules.yml").read_text())
    assert {re.sub("_(total|bucket)$", "", name) for name in used} <= exported


def test_the_manual_names_every_setting():
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    assert [name for name in VARIABLES if name not in manual and "RADAR_KAFKA_" not in name] == []

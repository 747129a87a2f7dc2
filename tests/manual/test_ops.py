"""The gateway author's and the operator's pages, as written but for the addresses."""

import re
import uuid

from standardwebhooks import Webhook

from moodwatch.store import open_embedded, reading
from moodwatch.store.access import list_accounts
from moodwatch.store.care import list_routes
from moodwatch_streams.settings import Settings
from tests.manual.examples import run_page
from tests.servers.processes import free_port
from tests.servers.receiver import Receiver
from tests.servers.system import kafka_records
from tests.servers.timescale import new_database

NO_PROXY = {"no_proxy": "*", "NO_PROXY": "*"}


def test_a_gateway_author_sends_a_first_chunk_and_sees_its_epoch(tmp_path):
    port = free_port()
    run_page(
        "docs/gateways.md", tmp_path, replacing={":8000": f":{port}"}, env=NO_PROXY | {"MOODWATCH_PORT": port}
    )


def test_an_engineer_deploys_enrolls_a_patient_and_gets_a_test_page(tmp_path, kafka, timescale):
    port, database_url, prefix = free_port(), new_database(timescale), f"{uuid.uuid4().hex[:8]}."
    env = NO_PROXY | {"MOODWATCH_KAFKA_TOPIC_PREFIX": prefix, "MOODWATCH_KAFKA_PARTITIONS": 1}
    with Receiver() as pager:
        replacing = {
            ":8000": f":{port}",
            "kafka.example.org:9093": kafka,
            "export MOODWATCH_KAFKA_TLS": "# ",
            "postgresql://moodwatch:...@db.example.org/moodwatch?sslmode=verify-full": database_url,
            "https://pager.example.org/hook": f"{pager.url} --internal",
            "moodwatch doctor": "until moodwatch doctor; do sleep 3; done",  # "a few seconds to join"
        }
        printed = run_page(
            "docs/deploying.md", tmp_path, replacing=replacing, env=env | {"MOODWATCH_PORT": port}
        )

    page = Webhook(re.search(r"whsec_\S+", printed)[0]).verify(
        pager.accepted[0].body, pager.accepted[0].headers
    )
    assert page["data"]["link"] == "https://moodwatch.example.org/"
    assert "its clock is within" in printed

    run_page("docs/reference/sending.md", tmp_path, env=env | {"MOODWATCH_KAFKA_BROKERS": kafka})
    settings = Settings(kafka_brokers=kafka, kafka_topic_prefix=prefix, kafka_partitions=1)
    assert b"p1" in [record.key for record in kafka_records(settings, "ema")]


def test_routes_and_accounts_are_set_up_and_survive_in_a_backup(tmp_path):
    open_embedded(tmp_path / "moodwatch-data").dispose()
    secrets = {"MAIL_URL": "mailtos://ana:pw@example.org", "ROUTING_KEY": "R" * 32}
    run_page("docs/reference/paging.md", tmp_path, env=secrets)
    run_page("docs/reference/console.md", tmp_path)
    run_page("docs/reference/failures.md", tmp_path)
    assert "ymrs" in run_page("docs/reference/safety-limits.md", tmp_path)
    run_page("docs/reference/operations.md", tmp_path, section="The embedded store")

    with reading(open_embedded(tmp_path / "backup")) as db:
        assert [route.name for route, _ in list_routes(db)] == ["ana-mail", "on-call"]
    with reading(open_embedded(tmp_path / "backup" / "console")) as db:
        assert [account.name for account in list_accounts(db)] == ["duty", "nurse1"]

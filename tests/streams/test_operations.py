"""Servers of the test's own, which it can secure, stop and restore."""

import ssl

import httpx
import pytest
import trustme

from moodwatch.store.data import read_chunks, read_records
from moodwatch.times import MAX_TIME_US, MINUTE_US, wall_clock_us
from tests.manual.examples import run_page
from tests.servers.kafka import LocalKafka
from tests.servers.processes import UnavailableError, http_client
from tests.servers.system import System
from tests.servers.timescale import LocalTimescale, new_database
from tests.timelines import at, chunks, reports

PASSWORD = "only-for-this-test"


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("certificates"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "stranger.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    return folder


@pytest.fixture(scope="module")
def servers(authority):
    try:
        kafka, postgres = LocalKafka(), LocalTimescale()
    except UnavailableError as error:
        pytest.skip(str(error))
    kafka.secure(authority / "server.pem", "moodwatch", PASSWORD)
    postgres.secure(authority / "server.pem")
    with kafka, postgres:
        yield kafka, postgres


@pytest.fixture
def system(servers, authority):
    kafka, postgres = servers
    secured = System.deployed(
        kafka.brokers,
        postgres.url,
        kafka_ca_file=authority / "ca.pem",
        kafka_username="moodwatch",
        kafka_password=PASSWORD,
        tls_cert_file=authority / "server.pem",
    )
    secured.values["database_url"] += f"?sslmode=verify-full&sslrootcert={authority / 'ca.pem'}"
    with secured:
        yield secured


def stored_reports(system):
    return [known.event for known in system.read(read_records, "p1", MAX_TIME_US)]


def test_over_tls_and_sasl_the_gateway_and_the_console_work_across_an_outage(system, servers, authority):
    system.serve()
    token = system.run("gateway", "add", "phone").stdout.strip()
    system.run("gateway", "assign", "phone", "p1")
    client = http_client(
        base_url=system.url.replace("http:", "https:"),
        headers={"Authorization": f"Bearer {token}"},
        verify=ssl.create_default_context(cafile=authority / "ca.pem"),
        timeout=30,
    )

    def send(day):
        return client.post(
            "/v1/self-reports", json={"patient_id": "p1", "time": at(day).isoformat(), "mood": 50}
        )

    assert send(0).status_code == 200
    for day, server in enumerate(servers, 1):
        server.kill()
        refused = send(day)
        server.start()
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "5")
        system.wait_for(lambda: send(day).status_code == 200, "the gateway to recover")  # noqa: B023
    system.store.dispose()
    system.wait_until_processed()

    assert {report.time for report in stored_reports(system)} == {at(0), at(1), at(2)}
    assert system.read(
        lambda db: db.exec_driver_sql("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()").scalar()
    )
    with pytest.raises(httpx.TransportError):
        httpx.get(f"{system.url}/healthz")
    assert PASSWORD not in system.log

    link = system.run("account", "add", "duty", "--coordinator").stdout.strip()
    answers = (client.post("/api/sign-in", json={"link": link.rpartition("=")[2]}) for _ in range(2))
    # The console's first request finds that its connection has died in the outage.
    token = next(answer for answer in answers if answer.status_code != 503).json()["csrf_token"]
    episode = {"polarity": "manic", "start": "2025-03-03", "csrf_token": token}
    assert client.post("/patient/episode?id=p1", data=episode).status_code == 303
    system.wait_for(lambda: "3 Mar 2025 to " in client.get("/patient?id=p1").text, "the episode")
    assert all(client.get(path).is_success for path in ("/", "/patients", "/programme"))


def test_a_wrong_password_or_certificate_is_refused_clearly(system, authority):
    stranger = authority / "stranger.pem"
    database_url = system.values["database_url"].replace(str(authority / "ca.pem"), str(stranger))
    for settings, words, advice in [
        ({"kafka_password": "wrong"}, "cannot use Kafka", "Check MOODWATCH_KAFKA_USERNAME"),
        ({"kafka_ca_file": stranger}, "cannot use Kafka", "Name its authority"),
        ({"database_url": database_url}, "certificate verify failed", "signed in by SCRAM-SHA-512"),
    ]:
        refused = system.run("init", check=False, **settings)
        assert (refused.returncode, words in refused.stderr) == (1, True), refused.stderr
        assert len(refused.stderr.splitlines()) == 1
        examined = system.run("doctor", check=False, clock="virtual", **settings)
        assert (examined.returncode, advice in examined.stdout) == (1, True), examined.stdout
        assert (examined.stderr, PASSWORD in examined.stdout) == ("", False)


def test_a_restored_backup_catches_up_from_kafka(system, servers, tmp_path):
    postgres, sent = servers[1], [known.event for known in reports(range(4))]
    samples = [known.event for known in chunks(wall_clock_us() - 5 * MINUTE_US, 60)]

    def follow(section, **env):
        replacing = {"pg_": f"{postgres.programs()}/pg_"} | (
            {"psql": f"{postgres.programs()}/psql"} if env else {}
        )
        env["MOODWATCH_DATABASE_URL"] = system.values["database_url"]
        run_page("docs/reference/operations.md", tmp_path, section=section, replacing=replacing, env=env)

    system.serve("cleaner", "recorder")
    system.publish(sent[:4] + samples[:3])
    system.wait_until_processed()
    follow("Backing up PostgreSQL")
    system.publish(sent[4:] + samples[3:])
    system.wait_until_processed()
    before = system.read(read_records, "p1", MAX_TIME_US)
    system.processes[0].terminate()  # commits its offsets, which are now ahead of the backup
    assert system.processes.pop().wait(60) == 0

    restored = new_database(postgres.url)
    follow("Restoring it", NEW_URL=restored)
    with System(**system.values | {"database_url": restored}) as revived:
        assert len(stored_reports(revived)) == 4
        revived.serve("cleaner", "recorder")
        revived.wait_until_processed()

        assert revived.read(read_records, "p1", MAX_TIME_US) == before
        assert len(revived.read(read_chunks, "p1", 0, MAX_TIME_US)) == len(samples)

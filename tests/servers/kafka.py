"""Apache Kafka from its Maven artifact, as one KRaft node on loopback."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.servers.processes import free_port, installed, is_listening, wait_for

KAFKA_VERSION = "4.1.1"
_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>moodwatch</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies><dependency>
    <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{KAFKA_VERSION}</version>
  </dependency></dependencies>
</project>"""


def _maven_command(folder):
    (folder / "pom.xml").write_text(_POM)
    return [
        "mvn",
        "-q",
        "-B",
        "-f",
        folder,
        "dependency:copy-dependencies",
        f"-DoutputDirectory={folder}/libs",
    ]


class LocalKafka:
    @staticmethod
    def programs():
        return installed(f"kafka-{KAFKA_VERSION}", _maven_command) / "libs"

    def __init__(self, **properties):
        self._java = ["java", "-Xmx768m", "-XX:+UseSerialGC", "-cp", f"{self.programs()}/*"]
        self.folder = Path(tempfile.mkdtemp(prefix="moodwatch-kafka-"))
        self.port, self._controller_port = free_port(), free_port()
        self.brokers = f"127.0.0.1:{self.port}"
        self.format_options, self.environment = [], {}
        self.properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{self._controller_port}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.brokers},CONTROLLER://127.0.0.1:{self._controller_port}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "log.dirs": self.folder / "log",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 500,
            **properties,
        }
        self._process = None

    def secure(self, key_and_certificate, username, password):
        """Before starting: take clients only over TLS, and with this SCRAM password."""
        # The Java runtime reads PKCS#8 keys only.
        key = subprocess.run(
            ["openssl", "pkey", "-in", key_and_certificate], check=True, capture_output=True
        ).stdout
        chain = key_and_certificate.read_bytes()
        (self.folder / "keystore.pem").write_bytes(key + chain[chain.index(b"-----BEGIN CERTIFICATE") :])
        self.format_options = ["--add-scram", f"SCRAM-SHA-512=[name={username},password={password}]"]
        inside = f"PLAINTEXT://127.0.0.1:{free_port()},CONTROLLER://127.0.0.1:{self._controller_port}"
        self.properties |= {
            "listeners": f"SASL_SSL://{self.brokers},{inside}",
            "listener.security.protocol.map": "SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.folder / "keystore.pem",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
        }

    def __enter__(self):
        self._config = self.folder / "server.properties"
        self._config.write_text("".join(f"{name}={value}\n" for name, value in self.properties.items()))
        formatting = ["kafka.tools.StorageTool", "format", "-t", "bW9vZHdhdGNoLXRlc3RzMQ", "-c", self._config]
        subprocess.run([*self._java, *formatting, *self.format_options], check=True, capture_output=True)
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        with (self.folder / "output").open("a") as output:
            command = [*self._java, "kafka.Kafka", self._config]
            self._process = subprocess.Popen(
                command, stdout=output, stderr=output, cwd=self.folder, env=os.environ | self.environment
            )
        wait_for(lambda: is_listening(self.port) or self._process.poll() is not None, "Kafka to listen")
        assert self._process.poll() is None, (self.folder / "output").read_text()

    def kill(self):
        self._process.kill()
        self._process.wait()

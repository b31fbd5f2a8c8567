"""moto on loopback. It runs no steps, so a thread here hands each one to the test."""

import gzip
import json
import logging
import threading
from datetime import UTC, datetime

import boto3
import pytest
from moto.core.responses import BaseResponse
from moto.emr import emr_backends
from moto.s3 import s3_backends
from moto.server import ThreadedMotoServer

REGION, SECRET = "us-west-2", "a-dummy-secret-that-must-not-show"
APPLICATION = "application_1700000000000_0001"
SYSLOG = f"""\
2027-01-01 00:00:00,000 INFO org.apache.hadoop.yarn.client.api.impl.YarnClientImpl (main): \
Submitted application {APPLICATION}
2027-01-01 00:00:00,000 INFO org.apache.hadoop.mapreduce.Job (main): Counters: 2
\tMap-Reduce Framework
\t\tReduce input records=3
"""
EMR = ["-r", "emr", "--cloud-tmp-dir", "s3://work/tmp", "--check-cluster-every", "0.05"]


class Aws:
    def __init__(self):
        self.s3 = boto3.client("s3", REGION)
        for bucket in ("work", "data"):
            self.s3.create_bucket(
                Bucket=bucket, CreateBucketConfiguration={"LocationConstraint": REGION}
            )
        self.requests, self.steps, self.throttled, self.denied = [], [], set(), set()
        self.on_step = self.succeed
        self.errors, self.has_ended = [], threading.Event()

    @property
    def clusters(self):
        # moto reads the region from the host name, and so takes loopback for its default.
        return list(emr_backends["123456789012"]["us-east-1"].clusters.values())

    def bodies(self, action):
        return [json.loads(body) for name, body in self.requests if name == action]

    def put(self, uri, content):
        bucket, _, key = uri.split("://")[1].partition("/")
        self.s3.put_object(Bucket=bucket, Key=key, Body=content)

    def files(self, bucket, prefix=""):
        listed = self.s3.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", [])
        return [each["Key"] for each in listed]

    def write_logs(self, cluster, step, syslog=SYSLOG, stderr=""):
        logs = {
            f"steps/{step.id}/syslog": syslog,
            f"containers/{APPLICATION}/container_1700000000000_0001_01_000002/stderr": stderr,
        }
        logs[f"steps/{step.id}/controller"] = "Step ended with exitCode 0"
        for name, text in logs.items():
            self.put(f"{cluster.log_uri}{cluster.id}/{name}.gz", gzip.compress(text.encode()))

    def succeed(self, cluster, step, output=b"planted\t1\n"):
        folder = dict(zip(step.args, step.args[1:])).get("-output", "")
        if folder.startswith("s3:"):
            self.put(f"{folder.rstrip('/')}/part-00000", output)
        self.write_logs(cluster, step)
        return "COMPLETED"

    def run_steps(self):
        while not self.has_ended.wait(0.02):
            for cluster in self.clusters:
                for step in [step for step in cluster.steps if step not in self.steps]:
                    self.steps.append(step)
                    step.state, step.start_date_time = "RUNNING", datetime.now(UTC)
                    try:
                        state = self.on_step(cluster, step)
                    except Exception as error:
                        state = "FAILED"
                        self.errors.append(error)
                        self.write_logs(cluster, step)
                    step.end_date_time, step.state = datetime.now(UTC), state
                    if state != "RUNNING" and cluster.state == "RUNNING":
                        cluster.state = "WAITING"


@pytest.fixture(scope="session")
def moto_server():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def aws(moto_server, monkeypatch):
    variables = {
        "ACCESS_KEY_ID": "dummy",
        "DEFAULT_REGION": REGION,
        "SECRET_ACCESS_KEY": SECRET,
        "ENDPOINT_URL": moto_server,
    }
    variables.update(
        EC2_METADATA_DISABLED="true", CONFIG_FILE="/dev/null", SHARED_CREDENTIALS_FILE="/dev/null"
    )
    for name, text in variables.items():
        monkeypatch.setenv(f"AWS_{name}", text)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("MOTO_IAM_LOAD_MANAGED_POLICIES", "true")
    monkeypatch.setenv("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")
    emr_backends.reset()  # but not IAM, which takes seconds to load its managed policies
    s3_backends.reset()
    boto3.setup_default_session()
    aws, call_action = Aws(), BaseResponse.call_action

    def watched(response):
        action = response._get_action()
        aws.requests.append((action, response.body))
        if action in aws.throttled:
            aws.throttled.remove(action)
            return 400, {"status": 400}, json.dumps({"__type": "ThrottlingException"})
        if response.service_name in aws.denied:
            error = "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"
            return 403, {"status": 403}, error
        return (
            (200, {}, "{}") if action == "CancelSteps" else call_action(response)
        )  # moto lacks it

    monkeypatch.setattr(BaseResponse, "call_action", watched)
    thread = threading.Thread(target=aws.run_steps)
    thread.start()
    yield aws
    aws.has_ended.set()
    thread.join()
    assert not aws.errors

"""Against moto, so these show what is asked of AWS, and not what AWS would do."""

import copy
import json
import signal
import subprocess

import boto3
import pytest

from mrhash.engine.reporter import TaskFailure
from mrhash.io.partfile import COMMITTER_SETTING, STANDARD_COMMITTER
from mrhash.shipping.bundle import build
from mrhash.shipping.target import NodeKind
from tests.helpers import MRHASH, ROOT, cli
from tests.runners.emr.aws import EMR, REGION, SECRET, SYSLOG
from tests.runners.hadoop.test_client import FAILED
from tests.runners.local.test_runner import wait_until

QUICK = [*EMR, "--environment", "nodes"]
TAG = {"Key": "for-use-with-amazon-emr-managed-policies", "Value": "true"}


def existing_cluster(instance_type="m5.xlarge", release="emr-7.5.0"):
    group = {"InstanceRole": "MASTER", "InstanceType": instance_type, "InstanceCount": 1}
    return boto3.client("emr", REGION).run_job_flow(
        Name="theirs",
        ReleaseLabel=release,
        LogUri="s3://work/logs/",
        Applications=[{"Name": "Hadoop", "Version": "3.4.0"}],
        Instances={"InstanceGroups": [group], "KeepJobFlowAliveWhenNoSteps": True},
        JobFlowRole="a",
        ServiceRole="b",
    )["JobFlowId"]


def test_a_new_cluster_from_start_to_end(aws):
    aws.put("s3://data/books/a.txt", b"a b")
    aws.throttled = {"RunJobFlow", "DescribeStep", "AddJobFlowSteps", "TerminateJobFlows"}
    done = cli("wordcount", *EMR, "-v", "--tag", "team=a", "s3://data/books", "-", stdin=b"c")
    assert done.stdout == b"planted\t1\n" and b"Reduce input records=3" in done.stderr
    assert [cluster.state for cluster in aws.clusters] == ["TERMINATED"] and not aws.throttled

    request = aws.bodies("RunJobFlow")[-1]
    assert request["ReleaseLabel"].startswith("emr-7.") and not request["BootstrapActions"]
    assert request["AutoTerminationPolicy"] == {"IdleTimeout": 600}
    assert request["Tags"] == [{"Key": "team", "Value": "a"}, TAG]
    assert SECRET not in done.stderr.decode() + repr(aws.requests)
    (bundle,) = aws.files("work")  # the job's own files have gone
    assert f"s3://work/{bundle}#mrhash-environment" in aws.steps[0].args

    iam, ec2 = boto3.client("iam"), boto3.client("ec2", REGION)
    (attached,) = iam.list_attached_role_policies(RoleName=request["ServiceRole"])[
        "AttachedPolicies"
    ]
    assert attached["PolicyName"] == "AmazonEMRServicePolicy_v2"
    policy = iam.get_role_policy(RoleName=request["JobFlowRole"], PolicyName="mrhash")
    reading, writing = (each["Resource"] for each in policy["PolicyDocument"]["Statement"])
    assert (
        "arn:aws:s3:::data/*" in reading
        and "arn:aws:s3:::work/*" in writing
        and "*" not in reading + writing
    )
    assert all(TAG in subnet["Tags"] for subnet in ec2.describe_subnets()["Subnets"])

    again = cli("wordcount", *EMR, "s3://data/books", "-o", "s3://data/out")
    assert b"environment" not in again.stderr and aws.files("data", "out") == ["out/part-00000"]
    assert (
        b"already exists"
        in cli("wordcount", *EMR, "s3://data/books", "-o", "s3://data/out", status=1).stderr
    )
    assert b"does not exist" in cli("wordcount", *EMR, "s3://data/book", status=1).stderr
    assert len(aws.clusters) == 2


def test_without_access_to_iam_it_uses_the_default_roles(aws):
    aws.denied = {"iam", "ec2"}
    cli("wordcount", *QUICK, stdin=b"a")
    request = aws.bodies("RunJobFlow")[0]
    assert (request["ServiceRole"], request["JobFlowRole"]) == (
        "EMR_DefaultRole_V2",
        "EMR_EC2_DefaultRole",
    )


@pytest.mark.parametrize("args", [[], ["--pool-clusters"]], ids=["alone", "pooled"])
def test_a_failed_step_shows_its_traceback_and_ends_the_cluster(aws, args):
    def fail(cluster, step):
        aws.put("s3://data/out/part-00000", b"half")
        aws.write_logs(
            cluster, step, stderr=TaskFailure("in a mapper", "Traceback\nKeyError: 7").to_line()
        )
        return "FAILED"

    aws.on_step = fail
    done = cli("wordcount", *QUICK, "-q", *args, "-o", "s3://data/out", stdin=b"a", status=1)
    assert b"in a mapper:\nTraceback\nKeyError: 7" in done.stderr
    assert aws.clusters[0].state == "TERMINATED" and not aws.files("data")


@pytest.mark.parametrize(
    ("command", "is_ours", "ending"),
    [
        (["wordcount"], True, signal.SIGINT),
        (["wordcount"], False, signal.SIGTERM),
        (["compare", "wordcount"], True, signal.SIGTERM),
        (["pagerank"], True, signal.SIGHUP),
    ],
)
def test_an_interruption_ends_only_what_we_started(aws, command, is_ours, ending):
    aws.put("s3://data/in", b"1 2")
    aws.on_step = lambda *_: "RUNNING"
    args = [
        *command,
        *QUICK,
        "s3://data/in",
        *([] if is_ours else ["--cluster-id", existing_cluster()]),
    ]
    with subprocess.Popen(
        [*MRHASH, *args], preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL)
    ) as launcher:
        wait_until(lambda: aws.steps)
        launcher.send_signal(ending)
    assert launcher.returncode == 128 + ending and not aws.files("work")
    assert (aws.clusters[0].state == "TERMINATED") == is_ours
    if not is_ours:
        assert aws.bodies("CancelSteps")[0]["StepIds"] == [aws.steps[0].id]
        assert "yarn application -kill" in aws.clusters[0].steps[-1].args[-1]


def test_the_example_configurations(aws):
    examples = ROOT / "hadoop_conf/examples"
    confs = ["-c", examples / "emr-pooled.conf", "-c", examples / "hadoop.conf"]
    cli("wordcount", *QUICK, *confs, stdin=b"a")
    request = aws.bodies("RunJobFlow")[-1]
    groups = request["Instances"]["InstanceGroups"]
    assert {group["InstanceType"] for group in groups} == {"m7g.xlarge"}
    assert request["AutoTerminationPolicy"]["IdleTimeout"] >= 30 * 60
    assert [cluster.state for cluster in aws.clusters] == ["WAITING"]


def test_a_pooled_cluster_is_found_on_the_second_page(aws):
    cli("wordcount", *QUICK, "--pool-clusters", stdin=b"a")
    (pooled,) = aws.clusters
    for number in range(55):
        other = copy.copy(pooled)
        other.id, other.name = f"j-000{number}", "theirs"  # moto lists them by id
        pooled.emr_backend.clusters[other.id] = other
    cli("wordcount", *QUICK, "--pool-clusters", stdin=b"a")
    assert len(pooled.steps) == 2 and pooled.state == "WAITING"
    assert any("Marker" in body for body in aws.bodies("ListClusters"))


def test_both_sides_of_a_comparison_share_one_cluster(aws):
    aws.put("s3://data/in", b"a")
    command = ["streaming", *QUICK, "-input", "s3://data/in", "-mapper", "cat", "-reducer", "uniq"]
    assert json.loads(cli("compare", "--json", *command).stdout)["same"]
    (cluster,) = aws.clusters
    assert [step.args[step.args.index("-reducer") + 1] for step in cluster.steps] == [
        "/bin/sh mrhash-step-0-reducer.sh",
        "uniq",
    ]
    assert cluster.state == "TERMINATED"


def test_a_join_reads_its_headers_from_s3_and_tries_whole_files_after_a_failure(aws):
    for number in range(300):
        aws.put(f"s3://data/left/part-{number:05d}-{'x' * 40}", b"id,a\n1,x\n")
    aws.put("s3://data/right.csv", b"ID;b\n1;y\n")

    def fail_once(cluster, step):
        if len(aws.steps) > 1:
            return aws.succeed(cluster, step, b"id,a,b\n1,x,y\n")
        aws.write_logs(cluster, step, syslog=f"{SYSLOG}{FAILED} 76\n")
        return "FAILED"

    aws.on_step = fail_once
    done = cli("join", *QUICK, "--left", "s3://data/left", "--right", "s3://data/r*", "--on", "id")
    assert done.stdout == b"id,a,b\n1,x,y\n"
    assert [f"minsize={1 << 62}" in " ".join(step.args) for step in aws.steps] == [False, True]
    assert f"{COMMITTER_SETTING}={STANDARD_COMMITTER}" in aws.steps[1].args


def test_a_failure_with_no_explanation_is_not_run_again_and_leaves_no_step_output(aws):
    def fail_the_second(cluster, step):
        state = aws.succeed(cluster, step)
        return "FAILED" if len(aws.steps) == 2 else state

    aws.on_step = fail_the_second
    job = ["run", "-m", "mrjob.examples.mr_next_word_stats", *QUICK, "-o", "s3://data/out"]
    cli(*job, "--step-output-dir", "s3://data/steps", stdin=b"a b", status=1)
    assert len(aws.steps) == 2 and not aws.files("data")


def test_what_hadoop_cannot_read_is_left_out_or_refused(aws):
    for name, content in {"a.gz": b"", "b.txt": b"a", "_old/c.xz": b"x"}.items():
        aws.put(f"s3://data/in/{name}", content)
    cli("wordcount", *QUICK, "s3://data/in")
    assert [arg for arg in aws.steps[0].args if "data/in" in arg] == ["s3://data/in/b.txt"]
    aws.put("s3://data/in/d.xz", b"x")
    assert (
        b"cannot read s3://data/in/d.xz"
        in cli("wordcount", *QUICK, "s3://data/in", status=1).stderr
    )


def test_an_old_release_runs_the_stock_way(aws):
    job = ["run", "-m", "mrjob.examples.mr_word_freq_count", *EMR]
    done = cli(*job, "--cluster-id", existing_cluster(release="emr-6.0.0"), stdin=b"a")
    assert b"stock: the nodes have no glibc 2.28" in done.stderr
    assert "#mrhash-environment" in " ".join(aws.steps[0].args)


@pytest.mark.parametrize("is_new", [True, False])
def test_graviton_nodes_get_their_own_bundle(aws, is_new):
    args = (
        ["--instance-type", "m7g.xlarge"]
        if is_new
        else ["--cluster-id", existing_cluster("c6g.xlarge")]
    )
    cli("wordcount", *EMR, *args, "--python-version", "3.15", stdin=b"a")
    assert f"tmp/mrhash-environments/{build(NodeKind(15, 'aarch64')).name}" in aws.files("work")


def test_output_that_is_finished_or_is_not_ours_is_never_removed(aws):
    def finish_without_logs(cluster, step):
        aws.put("s3://data/done/part-00000", b"whole")
        return "COMPLETED"

    aws.on_step, command = finish_without_logs, [*MRHASH, "wordcount", *QUICK, "-o"]
    with subprocess.Popen(
        [*command, "s3://data/done"], stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as job:
        next(line for line in job.stderr if b"logs to reach S3" in line)
        job.terminate()
        job.communicate()

    def find_it_taken(cluster, step):
        aws.put("s3://data/theirs/part-00000", b"another job's")
        aws.write_logs(cluster, step, syslog="Output directory already exists")
        return "FAILED"

    aws.on_step = find_it_taken
    cli("wordcount", *QUICK, "-o", "s3://data/theirs", status=1)
    assert aws.files("data") == ["done/part-00000", "theirs/part-00000"]


def test_a_later_job_in_a_pool_gets_its_buckets_and_keeps_the_cluster_alive(aws):
    def fail_with_another_job_waiting(cluster, step):
        aws.on_step = lambda *_: "PENDING"
        cluster.add_steps([{"name": "another job"}])
        aws.write_logs(cluster, step)
        return "FAILED"

    aws.on_step = fail_with_another_job_waiting
    cli("wordcount", *QUICK, "--pool-clusters", status=1)
    (cluster,) = aws.clusters
    assert cluster.state != "TERMINATED"

    aws.on_step = aws.succeed
    aws.s3.create_bucket(Bucket="later", CreateBucketConfiguration={"LocationConstraint": REGION})
    cli("wordcount", *QUICK, "--cluster-id", cluster.id, "-o", "s3://later/out")
    policy = boto3.client("iam").get_role_policy(RoleName="mrhash-emr-node", PolicyName="mrhash")
    assert "arn:aws:s3:::later/*" in policy["PolicyDocument"]["Statement"][1]["Resource"]

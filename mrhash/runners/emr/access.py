"""The roles and tags that a new cluster needs under AWS's v2 managed policies."""

import json
import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from botocore.exceptions import ClientError
from mrjob.parse import is_s3_uri, parse_s3_uri

log = logging.getLogger(__name__)

MANAGED_TAG = {"Key": "for-use-with-amazon-emr-managed-policies", "Value": "true"}
SERVICE_POLICY = "service-role/AmazonEMRServicePolicy_v2"
SERVICE_ROLE, NODE_ROLE, POLICY_NAME = "mrhash-emr-service", "mrhash-emr-node", "mrhash"
# What `AmazonEMRFullAccessPolicy_v2` lets its users pass to a cluster.
DEFAULT_SERVICE_ROLE, DEFAULT_NODE_ROLE = "EMR_DefaultRole_V2", "EMR_EC2_DefaultRole"
READING = ["s3:GetObject", "s3:ListBucket", "s3:GetBucketLocation"]
WRITING = [
    *("s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"),
    *("s3:ListMultipartUploadParts", "s3:ListBucketMultipartUploads"),
]
IAM_SECONDS = 15  # for IAM to tell the other services of a change


class Roles(NamedTuple):
    """The names of the role for EMR itself and of the role for a cluster's nodes."""

    service: str
    node: str


def bucket_names(uris: Iterable[str | None]) -> set[str]:
    return {parse_s3_uri(uri)[0] for uri in uris if uri and is_s3_uri(uri)}


def request_tags(own: dict[str, str]) -> list[dict[str, str]]:
    """Return the user's tags for a new cluster, and the one that the v2 policies require."""
    tags = [{"Key": name, "Value": text} for name, text in own.items()]
    return [*(tag for tag in tags if tag["Key"] != MANAGED_TAG["Key"]), MANAGED_TAG]


@dataclass(frozen=True, slots=True)
class RoleManager:
    """Creates our two roles, and lets our nodes reach only the buckets that jobs have named."""

    iam: Any  # boto3's client
    read: set[str]
    written: set[str]
    poll_seconds: float

    def choose(self, service: str | None, node: str | None) -> Roles:
        """Return the roles for a new cluster: those that the user has given, or else ours."""
        node = node or (service and DEFAULT_NODE_ROLE)  # a role that is not ours cannot pass ours
        try:
            is_changed = not node and self._prepare_node_role()
            if not service:
                is_changed |= self._prepare_service_role(node or NODE_ROLE)
        except ClientError as error:
            _raise_unless_denied(error)
            found = Roles(service or DEFAULT_SERVICE_ROLE, node or DEFAULT_NODE_ROLE)
            log.info("You may not manage roles, so the cluster will use %s and %s", *found)
            return found
        if is_changed:
            self._wait()
        return Roles(service or SERVICE_ROLE, node or NODE_ROLE)

    def extend(self, cluster: dict[str, Any]) -> None:
        """Add this job's buckets to the role of a cluster that an earlier job of ours started."""
        profile = cluster.get("Ec2InstanceAttributes", {}).get("IamInstanceProfile")
        if profile == NODE_ROLE and self._prepare_node_role():
            self._wait()

    def _wait(self) -> None:
        time.sleep(min(IAM_SECONDS, self.poll_seconds))

    def _prepare_node_role(self) -> bool:
        """Give our nodes' role this job's buckets, and return whether that changed it."""
        iam, partition = self.iam, self._create(NODE_ROLE, "ec2.amazonaws.com")

        def arns(buckets: set[str]) -> list[str]:
            return [f"arn:{partition}:s3:::{name}{keys}" for name in buckets for keys in ("", "/*")]

        try:
            profile = iam.get_instance_profile(InstanceProfileName=NODE_ROLE)
        except iam.exceptions.NoSuchEntityException:
            profile = iam.create_instance_profile(InstanceProfileName=NODE_ROLE)
        if not profile["InstanceProfile"]["Roles"]:
            iam.add_role_to_instance_profile(InstanceProfileName=NODE_ROLE, RoleName=NODE_ROLE)
        readable, writable = arns(self.read | self.written), arns(self.written)
        return self._allow(NODE_ROLE, Read=(READING, readable), Write=(WRITING, writable))

    def _prepare_service_role(self, node_profile: str) -> bool:
        """Let our service role pass on the nodes' role, and return whether that changed it.

        The managed policy alone lets EMR pass on only the role called EMR_EC2_DefaultRole.
        """
        partition = self._create(SERVICE_ROLE, "elasticmapreduce.amazonaws.com")
        policy = f"arn:{partition}:iam::aws:policy/{SERVICE_POLICY}"
        self.iam.attach_role_policy(RoleName=SERVICE_ROLE, PolicyArn=policy)
        profile = self.iam.get_instance_profile(InstanceProfileName=node_profile)
        passed = [role["Arn"] for role in profile["InstanceProfile"]["Roles"]]
        return self._allow(SERVICE_ROLE, Pass=(["iam:PassRole"], passed))

    def _create(self, name: str, service: str) -> str:
        """Create a role unless it exists, and return its partition, such as `aws` or `aws-cn`."""
        try:
            role = self.iam.get_role(RoleName=name)
        except self.iam.exceptions.NoSuchEntityException:
            log.info("Creating the role %s", name)
            trust = _statement("sts:AssumeRole", Principal={"Service": service})
            role = self.iam.create_role(RoleName=name, AssumeRolePolicyDocument=_policy([trust]))
        return str(role["Role"]["Arn"].split(":")[1])

    def _allow(self, role: str, **grants: tuple[list[str], list[str]]) -> bool:
        """Add actions and resources to a role's policy, and return whether that changed it.

        Nothing is taken away, since other clusters may be using the role.
        """
        policy = {"RoleName": role, "PolicyName": POLICY_NAME}
        try:
            before = self.iam.get_role_policy(**policy)["PolicyDocument"]["Statement"]
        except self.iam.exceptions.NoSuchEntityException:
            before = []
        statements = {statement.get("Sid"): statement for statement in before}
        for name, (actions, resources) in grants.items():
            resources = sorted({*resources, *statements.get(name, {}).get("Resource", [])})
            statements[name] = _statement(actions, Sid=name, Resource=resources)
        if (after := list(statements.values())) != before:
            self.iam.put_role_policy(**policy, PolicyDocument=_policy(after))
        return bool(after != before)


def _statement(action: str | list[str], **fields: object) -> dict[str, object]:
    return {"Effect": "Allow", "Action": action, **fields}


def _policy(statements: list[dict[str, object]]) -> str:
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


def _raise_unless_denied(error: ClientError) -> None:
    if error.response.get("ResponseMetadata", {}).get("HTTPStatusCode") != 403:
        raise error


def tag_network(ec2: Any, subnet_ids: str | list[str] | None) -> None:
    """Tag the subnets, their VPCs and EMR's security groups, as the v2 policy requires."""

    def described(call: str, field: str, filters: dict[str, list[str]]) -> list[dict[str, Any]]:
        named = [{"Name": name, "Values": values} for name, values in filters.items()]
        return list(ec2.get_paginator(call).paginate(Filters=named).search(field))

    chosen = {"default-for-az": ["true"]}
    if subnet_ids:
        chosen = {"subnet-id": [subnet_ids] if isinstance(subnet_ids, str) else subnet_ids}
    try:
        if not (subnets := described("describe_subnets", "Subnets", chosen)):
            return
        vpcs = {"vpc-id": sorted({subnet["VpcId"] for subnet in subnets})}
        groups = vpcs | {"group-name": ["ElasticMapReduce-*"]}
        found = {
            "SubnetId": subnets,
            "VpcId": described("describe_vpcs", "Vpcs", vpcs),
            "GroupId": described("describe_security_groups", "SecurityGroups", groups),
        }
        tags = {each[key]: each.get("Tags", []) for key in found for each in found[key]}
        if untagged := [name for name in tags if MANAGED_TAG not in tags[name]]:
            log.info("Tagging %s with %s", ", ".join(untagged), MANAGED_TAG["Key"])
            ec2.create_tags(Resources=untagged, Tags=[MANAGED_TAG])
    except ClientError as error:
        _raise_unless_denied(error)
        log.info(
            "The subnet and its VPC need the tag %s=true, which you may not set", MANAGED_TAG["Key"]
        )

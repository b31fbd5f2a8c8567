"""The roles and tags that a new cluster needs under AWS's v2 managed policies."""

import json
import logging
from collections.abc import Iterable
from typing import Any, NamedTuple

from botocore.exceptions import ClientError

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


class Roles(NamedTuple):
    service: str
    node: str
    are_new: bool = False  # IAM takes some seconds to tell other services of a change


def is_denied(error: ClientError) -> bool:
    return bool(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode") == 403)


def roles(
    iam: Any, service: str | None, node: str | None, read: set[str], written: set[str]
) -> Roles:
    """The user's own, or else ours. Our nodes can reach only the buckets that jobs have named."""
    node = node or (service and DEFAULT_NODE_ROLE)  # a role that is not ours cannot pass ours on
    try:
        is_changed = False
        if not node:
            is_changed = node_role(iam, read, written)
        if not service:
            is_changed |= _service_role(iam, node or NODE_ROLE)
        return Roles(service or SERVICE_ROLE, node or NODE_ROLE, is_changed)
    except ClientError as error:
        if not is_denied(error):
            raise
        found = Roles(service or DEFAULT_SERVICE_ROLE, node or DEFAULT_NODE_ROLE)
        log.info("You may not manage roles, so the cluster will use %s and %s", *found[:2])
        return found


def _role(iam: Any, name: str, principal: str) -> str:
    """Its ARN."""
    try:
        return str(iam.get_role(RoleName=name)["Role"]["Arn"])
    except iam.exceptions.NoSuchEntityException:
        log.info("Creating the role %s", name)
        trust = {"Effect": "Allow", "Principal": {"Service": principal}, "Action": "sts:AssumeRole"}
        return str(
            iam.create_role(RoleName=name, AssumeRolePolicyDocument=_policy([trust]))["Role"]["Arn"]
        )


def node_role(iam: Any, read: set[str], written: set[str]) -> bool:
    partition = _role(iam, NODE_ROLE, "ec2.amazonaws.com").split(":")[1]

    def arns(buckets: set[str]) -> list[str]:
        return [f"arn:{partition}:s3:::{bucket}{keys}" for bucket in buckets for keys in ("", "/*")]

    try:
        profile = iam.get_instance_profile(InstanceProfileName=NODE_ROLE)
    except iam.exceptions.NoSuchEntityException:
        profile = iam.create_instance_profile(InstanceProfileName=NODE_ROLE)
    if not profile["InstanceProfile"]["Roles"]:
        iam.add_role_to_instance_profile(InstanceProfileName=NODE_ROLE, RoleName=NODE_ROLE)
    return _allow(
        iam, NODE_ROLE, Read=(READING, arns(read | written)), Write=(WRITING, arns(written))
    )


def _service_role(iam: Any, node_profile: str) -> bool:
    """The managed policy lets EMR pass on only the role called EMR_EC2_DefaultRole."""
    partition = _role(iam, SERVICE_ROLE, "elasticmapreduce.amazonaws.com").split(":")[1]
    iam.attach_role_policy(
        RoleName=SERVICE_ROLE, PolicyArn=f"arn:{partition}:iam::aws:policy/{SERVICE_POLICY}"
    )
    passed = iam.get_instance_profile(InstanceProfileName=node_profile)["InstanceProfile"]["Roles"]
    return _allow(iam, SERVICE_ROLE, Pass=(["iam:PassRole"], [role["Arn"] for role in passed]))


def _allow(iam: Any, role: str, **grants: tuple[list[str], list[str]]) -> bool:
    """Add to the role's own policy, which other clusters may be using. Says whether it changed."""
    try:
        before = iam.get_role_policy(RoleName=role, PolicyName=POLICY_NAME)["PolicyDocument"][
            "Statement"
        ]
    except iam.exceptions.NoSuchEntityException:
        before = []
    statements = {statement.get("Sid"): statement for statement in before}
    for name, (actions, resources) in grants.items():
        resources = sorted({*resources, *statements.get(name, {}).get("Resource", [])})
        statements[name] = {
            "Sid": name,
            "Effect": "Allow",
            "Action": actions,
            "Resource": resources,
        }
    if list(statements.values()) == before:
        return False
    iam.put_role_policy(
        RoleName=role, PolicyName=POLICY_NAME, PolicyDocument=_policy(statements.values())
    )
    return True


def _policy(statements: Iterable[Any]) -> str:
    return json.dumps({"Version": "2012-10-17", "Statement": list(statements)})


def tag_network(ec2: Any, subnet_ids: list[str]) -> None:
    """The v2 policy lets EMR use only subnets, VPCs and security groups that have its tag."""

    def described(kind: str, **filters: list[str]) -> list[dict[str, Any]]:
        call = (
            "describe_security_groups" if kind == "SecurityGroups" else f"describe_{kind.lower()}"
        )
        named = [
            {"Name": name.replace("_", "-"), "Values": values} for name, values in filters.items()
        ]
        return [
            each for page in ec2.get_paginator(call).paginate(Filters=named) for each in page[kind]
        ]

    try:
        chosen = {"subnet_id": subnet_ids} if subnet_ids else {"default_for_az": ["true"]}
        subnets = described("Subnets", **chosen)
        if not (vpcs := sorted({subnet["VpcId"] for subnet in subnets})):
            return
        found = {
            "SubnetId": subnets,
            "VpcId": described("Vpcs", vpc_id=vpcs),
            "GroupId": described("SecurityGroups", vpc_id=vpcs, group_name=["ElasticMapReduce-*"]),
        }
        untagged = [
            each[id]
            for id in found
            for each in found[id]
            if MANAGED_TAG not in each.get("Tags", [])
        ]
        if untagged:
            log.info("Tagging %s with %s", ", ".join(untagged), MANAGED_TAG["Key"])
            ec2.create_tags(Resources=untagged, Tags=[MANAGED_TAG])
    except ClientError as error:
        if not is_denied(error):
            raise
        log.info(
            "The subnet and its VPC need the tag %s=true, which you may not set", MANAGED_TAG["Key"]
        )

"""What a cluster's instance types say about the nodes that run its tasks."""

import re
from typing import Any, NamedTuple

from ...errors import MRHashError

# EMR gives YARN about three quarters of a node's memory.
CONTAINER_MB = {"c": 1408}
USUAL_CONTAINER_MB = 3072
ROLE_FIELDS = ("InstanceRole", "InstanceGroupType", "InstanceFleetType")


class Workers(NamedTuple):
    """The instance types that run a cluster's tasks, each with its number of nodes."""

    counts: list[tuple[str, float]]

    @classmethod
    def of(cls, collections: list[dict[str, Any]]) -> Workers:
        """Read instance groups or fleets, either as they are requested or as EMR describes them."""
        others = [each for each in collections if "MASTER" not in map(each.get, ROLE_FIELDS)]
        counts: list[tuple[str, float]] = []
        for each in others or collections:  # a master that is alone runs the tasks
            if "InstanceType" in each:
                count = each.get("InstanceCount", each.get("RequestedInstanceCount", 1))
                counts.append((each["InstanceType"], count))
                continue
            kinds = each.get("InstanceTypeConfigs") or each["InstanceTypeSpecifications"]
            capacity = each.get("TargetOnDemandCapacity", 0) + each.get("TargetSpotCapacity", 0)
            for kind in kinds:
                weight = kind.get("WeightedCapacity") or 1
                counts.append((kind["InstanceType"], capacity / len(kinds) / weight))
        return cls(counts)

    def machine(self) -> str:
        """Return the nodes' kind of processor, or raise if they have two kinds.

        >>> [Workers([(name, 1)]).machine() for name in ("m7gd.xlarge", "g5.xlarge", "im4gn.large")]
        ['aarch64', 'x86_64', 'aarch64']
        """
        are_graviton = {bool(re.match(r"a1\.|[a-z]+\d+g", name)) for name, _ in self.counts}
        if len(are_graviton) > 1:
            names = ", ".join(name for name, _ in self.counts)
            raise MRHashError(
                f"the cluster mixes Graviton and x86 nodes ({names}): use one kind, or install "
                "mrhash on them and pass --environment nodes"
            )
        return "aarch64" if any(are_graviton) else "x86_64"

    def settings(self) -> dict[str, str]:
        """Return settings that give each processor a container. The site files are out of reach."""
        sizes = (CONTAINER_MB.get(name[0], USUAL_CONTAINER_MB) for name, _ in self.counts)
        size = str(min(sizes, default=USUAL_CONTAINER_MB))
        return {f"mapreduce.{phase}.memory.mb": size for phase in ("map", "reduce")}

    def processors(self) -> int:
        """Estimate how many processors the nodes have in all.

        >>> Workers([("m5.xlarge", 2), ("c7g.4xlarge", 1), ("m4.large", 1)]).processors()
        26
        """

        def of_one(name: str) -> int:
            size = re.search(r"(\d*)xl", name)
            return 4 * int(size[1] or 1) if size else 2

        return max(round(sum(of_one(name) * count for name, count in self.counts)), 1)

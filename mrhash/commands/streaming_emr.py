"""Runs a streaming command on EMR."""

from ..runners.emr.runner import EMRRunner
from .streaming_hadoop import ClusterStreaming


class EMRStreamingRunner(ClusterStreaming, EMRRunner):
    """The runner for `mrhash streaming -r emr`."""

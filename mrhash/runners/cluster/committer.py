"""Settings that make sure the parts which tasks write themselves reach a job's output."""

from collections.abc import Mapping

from ...io.partfile import COMMITTER_SETTING, STANDARD_COMMITTER, speculation_setting
from ...model.spec import Plan


def committer_settings(plan: Plan, known: Mapping[str, object]) -> dict[str, str]:
    """Return what to add to a step's settings, given those that the site and the user have made.

    A committer that they name is kept. The tasks then publish their own parts, which is safe only
    if one attempt runs at a time. Otherwise Hadoop's own committer is asked for by name, since a
    site may have a direct one that the launcher cannot see, as EMR does for S3.
    """
    if not plan.exact_output:
        return {}
    if known.get(COMMITTER_SETTING, STANDARD_COMMITTER) != STANDARD_COMMITTER:
        return {speculation_setting(is_map=not plan.shuffles): "false"}
    systems = ("EmrFileSystem", "NativeS3FileSystem")
    direct = {f"mapred.output.direct.{system}": "false" for system in systems}
    return {COMMITTER_SETTING: STANDARD_COMMITTER, **direct}

"""Keeping a Hadoop job's temporary folders private, and removing what a failed job has written."""

import os
import shutil
from contextlib import ExitStack, suppress
from typing import Any, ClassVar
from weakref import WeakSet

from ...errors import FileError
from ...io import local_files
from ...system import watcher
from ..cluster import staging
from ..cluster.cluster_run import ClusterRun
from .client import PRIVATE_UMASK, Client

LOCAL_FOLDER_SETTINGS = ("mapreduce.cluster.local.dir", "mapred.local.dir", "hadoop.tmp.dir")


class HadoopFolders(ClusterRun):
    _hadoop_tmp_dir: str
    _with_hadoop_tmp: ClassVar[WeakSet[HadoopFolders]] = WeakSet()
    _jobs_make_hadoop_tmp = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._if_failed = ExitStack()

    @property
    def client(self) -> Client:
        raise NotImplementedError

    def _make_hadoop_tmp(self, jobs_may: bool = False) -> None:
        """Make the temporary folder, which only this user may enter.

        That takes a JVM. So with `jobs_may`, the steps make it under a private umask, provided that
        another runner's folder shows that they will not make its parents too.
        """
        if self in self._with_hadoop_tmp:
            return
        self._jobs_make_hadoop_tmp = jobs_may and any(
            other._hadoop_tmp_place == self._hadoop_tmp_place for other in self._with_hadoop_tmp
        )
        self.tidy_if_killed("HADOOP_TMP", self.client.removal(self._hadoop_tmp_dir))
        if not self._jobs_make_hadoop_tmp:
            self.client.make_private_folder(self._hadoop_tmp_dir)
        self._with_hadoop_tmp.add(self)

    @property
    def _hadoop_tmp_place(self) -> tuple[list[str], str, str]:
        return self.client.hadoop, self.cluster.name, os.path.dirname(self._hadoop_tmp_dir)

    def _remove_if_failed(self, uri: str) -> None:
        """Have a step's output removed unless the job succeeds, so that it can be run again."""
        self._if_failed.enter_context(watcher.if_killed(self.client.removal(uri)))
        self._if_failed.push(lambda failed, *_: self._remove(uri) if failed else None)

    def added_settings(self, step_num: int) -> dict[str, str]:
        added = super().added_settings(step_num)
        is_temporary = self._step_output_uri(step_num).startswith(self._hadoop_tmp_dir)
        if self._jobs_make_hadoop_tmp and is_temporary:
            added |= PRIVATE_UMASK
        known = {**self.cluster.settings, **self.site(step_num).jobconf}
        if self.cluster.is_local_runner and not known.keys() & LOCAL_FOLDER_SETTINGS:
            # By default LocalJobRunner keeps the shuffle where any user can read it.
            added[LOCAL_FOLDER_SETTINGS[0]] = os.path.join(self._get_local_tmp_dir(), "mapred")
        return added

    def is_on_this_machine(self, uri: str) -> bool:
        return local_files.is_local(uri)

    def _cleanup_hadoop_tmp(self) -> None:
        if self in self._with_hadoop_tmp:
            self._with_hadoop_tmp.remove(self)
            self._remove(self._hadoop_tmp_dir)

    def _remove(self, uri: str) -> None:
        if self.is_on_this_machine(uri):
            shutil.rmtree(local_files.local_path(uri), ignore_errors=True)
        else:
            with suppress(FileError):
                self.client.fs("-rm", "-R", "-f", "-skipTrash", staging.escape_glob(uri))

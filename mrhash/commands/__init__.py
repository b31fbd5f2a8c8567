"""The commands of `mrhash` that are not jobs in `streaming_jobs`."""

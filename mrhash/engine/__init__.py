"""The task loop, which calls a job and groups what it yields. It knows of no runner."""

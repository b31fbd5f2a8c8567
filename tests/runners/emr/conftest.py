from tests.runners.emr.aws import aws, moto_server  # noqa: F401

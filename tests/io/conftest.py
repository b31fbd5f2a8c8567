from tests.faults.conftest import in_a_folder_with_input  # noqa: F401

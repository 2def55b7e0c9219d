import pytest

import workbench as wb


@pytest.fixture
def generate(write):
    """A function that makes a suite for a kernel's parameters and body, which starts on line 2."""

    def make(parameters, body, *, preamble="", **options):
        opening = f"{preamble} kernel void k({parameters}) {{"
        ids = "int i = get_global_id(0), l = get_local_id(0);"
        path = write("k.cl", f"{opening} {ids}\n{body}\n}}\n")
        settings = {"global_size": 256, "local_size": 64, "max_trials": 40} | options
        return wb.generate_tests(path, **settings)

    return make

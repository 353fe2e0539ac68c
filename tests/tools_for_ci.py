"""Tools that pip cannot install, which the scripts in `.ci/` do."""

import os

import pytest


def require(present, script):
    """Skip a test whose tool is absent, except in CI, where that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs what .ci/{script} installs")

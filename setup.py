"""Everything is in pyproject.toml. This only stops a build that would ignore it.

Ubuntu 22.04's pip, as on JetPack 6, builds with the system's setuptools 59, which installs an empty UNKNOWN-0.0.0.
"""

import setuptools

if int(setuptools.__version__.partition(".")[0]) < 77:
    raise SystemExit(
        f"panoexport needs setuptools 77 or later and was given {setuptools.__version__}: "
        "run `python3 -m pip install --upgrade pip`, and then install it again"
    )
setuptools.setup()

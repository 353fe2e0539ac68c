from calibration import *  # noqa: F403

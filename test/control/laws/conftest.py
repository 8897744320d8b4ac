import pytest
from support.late_arm import POSES, arm_and_pose


@pytest.fixture(params=POSES)
def arm(request):
    return arm_and_pose(request.param)

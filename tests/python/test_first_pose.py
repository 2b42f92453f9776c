"""The first view's pose positions the whole volume of --motion."""

import conebeam as cb
import numpy as np
from make_gallery import HEAD, TEETH, noisy, orbit, project


def test_a_head_that_is_symmetric_about_the_first_view_is_not_turned():
    time = np.linspace(0, 1, 180)[:, None]
    poses = np.clip(30 * time - 9, 0, 1) * (3, -2, 1, 1, -1, 4)
    poses += np.clip(30 * time - 20, 0, 1) * (-1, 4, -1, -2, 1, -2)
    geometry = orbit(rows=120, views=180)
    views = noisy(np.exp(-project(HEAD + TEETH, geometry.with_poses(poses))))
    found = cb.run(cb.Scan(views, geometry), motion="rigid", size=8).report["poses"]
    assert np.sqrt(np.mean((found - poses)[:, 3:] ** 2)) < 1

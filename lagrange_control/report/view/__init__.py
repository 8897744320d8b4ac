"""The 3D view: a robot in a browser, with sliders, a replay, or live states."""

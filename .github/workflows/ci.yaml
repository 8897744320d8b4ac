name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  colcon:
    strategy:
      fail-fast: false
      matrix:
        distribution: [humble, jazzy, kilted]
    runs-on: ubuntu-24.04
    container: ros:${{ matrix.distribution }}-ros-base
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/lagrange_control
      - name: Install the dependencies
        run: |
          apt-get update
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --from-paths src --ignore-src --default-yes
      - name: Build
        run: |
          # shellcheck source=/dev/null
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          colcon build
      - name: Test
        run: |
          # shellcheck source=/dev/null
          source install/setup.bash
          colcon test --event-handlers console_direct+ --return-code-on-test-failure

  plugin:
    strategy:
      fail-fast: false
      matrix:
        distribution: [humble, jazzy, kilted]
    runs-on: ubuntu-24.04
    container: ros:${{ matrix.distribution }}-ros-base
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/lagrange_control
      - name: Generate the plugin
        run: |
          apt-get update
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --from-paths src --ignore-src --default-yes
          # shellcheck source=/dev/null
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          PYTHONPATH="src/lagrange_control:$PYTHONPATH" python3 -m lagrange_control codegen ur5 \
            --language ros2_control --set profile=ur rate=500 --output src
      - name: Build it against ros2_control
        run: |
          rosdep install --from-paths src --ignore-src --default-yes
          # shellcheck source=/dev/null
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          colcon build --packages-select ur5_controller \
            --cmake-args -DCMAKE_SHARED_LINKER_FLAGS=-Wl,--no-undefined

  pip:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Lint and test, on the Kilted and Jazzy wheels
        run: sudo --preserve-env=CI bash .ci/run

import threading
import time


def test_reports_and_callbacks_take_turns_and_outlive_an_error(ros):
    import rclpy

    from lagrange_control.ros.base.process import spinning

    node, busy, calls, errors = rclpy.create_node("spun"), threading.Lock(), [], []

    def work(name):
        calls.append((name, is_alone := busy.acquire(blocking=False)))
        time.sleep(0.004)
        if is_alone:
            busy.release()
        raise ValueError(name)

    node.create_timer(0.005, lambda: work("callback"))
    threads, deadline = threading.active_count(), time.monotonic() + 30
    with spinning(node, lambda: work("report"), lambda: 0.005, errors.append):
        while min(calls.count((name, True)) for name in ("callback", "report")) < 20:
            assert time.monotonic() < deadline
            time.sleep(0.01)
    node.destroy_node()
    assert all(is_alone for _, is_alone in calls)
    assert sorted(map(str, errors)) == sorted(name for name, _ in calls)
    assert threading.active_count() == threads

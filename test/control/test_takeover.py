import numpy as np

from lagrange_control.control.takeover import TakeoverClient, TakeoverServer


def run(client, start, end, *, states=True, announcement=0):
    """Whether the controller may command in each 10 ms of this time."""
    allowed = []
    for now in np.arange(start, end, 0.01):
        allowed.append(client.may_command(now, 0.1))
        if states:
            client.hear_state(now)
        if announcement is not None:
            client.hear(announcement, now)
    return allowed


def test_the_watchdog_takes_over_only_after_commands_have_flowed_and_the_arm_has_run_on():
    server = TakeoverServer()

    def trips(start, end, arm_time):
        return any(server.must_take_over(t, arm_time(t), 0.1) for t in np.arange(start, end, 0.01))

    assert not trips(0, 10, lambda t: t)
    server.hear_command(10, 10)
    assert not trips(10, 15, lambda t: 10)  # a paused simulator
    assert not trips(15, 15.09, lambda t: t - 5)
    assert trips(15.09, 15.2, lambda t: t - 5)
    assert not server.release(server.takeover + 1, 16, 11)
    assert server.release(server.takeover, 16, 11)
    assert not trips(20, 20.03, lambda t: None)  # it was frozen itself
    assert trips(20.03, 20.1, lambda t: None)


def test_a_controller_that_wakes_up_is_silent_before_it_has_heard_anything():
    client = TakeoverClient()
    assert all(run(client, 0, 1))
    assert not any(run(client, 5, 5.02))  # these announcements were queued while it slept
    assert not any(run(client, 5.02, 8, announcement=7))
    client.release()
    assert all(run(client, 8, 8.1, announcement=7))
    assert client.releasing == 7
    assert all(run(client, 8.1, 9))
    assert not client.releasing


def test_a_controller_that_was_cut_off_is_silent_when_the_link_returns():
    client = TakeoverClient()
    run(client, 0, 1)
    allowed = run(client, 1, 5, states=False, announcement=None)
    assert all(allowed[:25])  # gravity goes out first, in case the commands still arrive
    assert not any(allowed[35:] + run(client, 5, 5.5, announcement=None))
    assert not any(run(client, 5.5, 8, announcement=7))


def test_gravity_keeps_flowing_while_only_the_states_are_missing():
    client = TakeoverClient()
    assert all(run(client, 0, 1) + run(client, 1, 5, states=False))


def test_the_controller_resumes_when_the_watchdog_dies():
    client = TakeoverClient()
    run(client, 0, 1, announcement=7)
    allowed = run(client, 1, 3, announcement=None)
    assert not any(allowed[:90])
    assert all(allowed[110:])


def test_without_a_watchdog_nothing_silences_the_controller():
    client = TakeoverClient()
    assert all(run(client, 0, 1, announcement=None) + run(client, 5, 6, announcement=None))


def test_a_pause_in_the_states_is_not_blamed_on_the_controller():
    for pause in (0.06, 0.09, 5.0):
        server = TakeoverServer()
        server.hear_command(1.0, 0.998)  # it came before the state that it answers was read
        times = np.r_[1.0, 1.0 + pause + 0.002 * np.arange(10)]
        assert not any(server.must_take_over(t, t, 0.052) for t in times)
        assert any(server.must_take_over(t, t, 0.052) for t in times[-1] + 0.002 * np.arange(15))


def test_a_request_cannot_release_a_takeover_that_is_yet_to_be_heard_of():
    client = TakeoverClient()
    run(client, 0, 1)
    assert client.is_informed(1.0, 0.1)
    assert not client.is_informed(5.0, 0.1)
    assert not any(run(client, 5, 5.02))
    client.release()
    assert not client.is_informed(5.02, 0.1)
    assert not any(run(client, 5.02, 6, announcement=7))
    assert client.is_informed(6.0, 0.1)

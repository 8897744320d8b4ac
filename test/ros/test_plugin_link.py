"""The node's side of the plugin's stop. The test publishes the status, and serves ~/engage."""


def test_the_node_stops_with_the_plugin_and_engages_it_again(rig):
    from std_msgs.msg import String
    from std_srvs.srv import Trigger

    from lagrange_control.ros.base import qos

    calls = []

    def engage(request, response):
        calls.append(request)
        return response

    rig.node.create_service(Trigger, "effort_controller/engage", engage)
    rig.start("plant")
    rig.start("controller")
    rig.said("Commanding")
    status = rig.publisher(String, "effort_controller/status", qos.latched())
    status.publish(String(data="stopped: The commands stopped."))
    rig.said("effort_controller brakes the arm. The commands stopped.")
    assert not calls
    rig.until(lambda: rig.trigger("engage").success)
    rig.until(lambda: calls)

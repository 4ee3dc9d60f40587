from testrack.agent.farm_devices import farm_name


def test_serials_that_mean_something_else_on_each_host_get_the_agents_name():
    serials = ["emulator-5554", "127.0.0.1:15555", "[::1]:5555", "R5CT123", "gpu-host:15555"]
    names = ["lab/emulator-5554", "lab/127.0.0.1:15555", "lab/[::1]:5555", "R5CT123", "gpu-host:15555"]
    assert [farm_name("lab", serial) for serial in serials] == names

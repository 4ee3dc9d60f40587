"""A phone: a virtual device whose Android services replay files, in the formats of the real ones.

The files are in `/data/local/tmp/android` on the device. A program under test logs by running `log`, or by
appending lines in logcat's threadtime format to `logcat/main` or `logcat/crash` there. `releases.py` adds
what differs between releases of Android.
"""

import json
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from testrack.agent.adb.link import Link
from testrack.agent.virtual.rack import virtual_devices

PROGRAMS = Path(__file__).with_name("android_programs")
"""The overlay for `virtual_devices`. Each device then needs a `Phone`."""

# The ABI is the host's, so that the phone can run what the tests compile.
PROPERTIES = {
    "persist.sys.boot.reason.history": "reboot,userrequested,1700000000\nshutdown,battery,1690000000",
    "ro.board.platform": "kalama",
    "ro.build.fingerprint": "acme/tern/tern:14/UP1A.231005.007/1001:user/release-keys",
    "ro.build.version.sdk": "34",
    "ro.product.cpu.abilist": "x86_64,x86",
    "ro.product.model": "Tern 8",
    "ro.soc.model": "SM8550",
    "sys.boot_completed": "1",
}

VKJSON = {
    "apiVersion": 4206592.0,
    "devices": [
        {
            "extensions": [{"extensionName": "VK_KHR_16bit_storage", "specVersion": 1.0}],
            "features": {"shaderFloat64": 0.0, "shaderInt16": 1.0, "shaderInt64": 0.0},
            "properties": {
                "apiVersion": 4198528.0,
                "deviceName": "Adreno (TM) 740",
                "deviceType": 1.0,
                "driverVersion": 2150252544.0,
                "limits": {
                    "maxComputeWorkGroupInvocations": 1024.0,
                    "maxComputeWorkGroupSize": [1024.0, 1024.0, 1024.0],
                },
                "vendorID": 20803.0,
            },
        }
    ],
}

BATTERY = """Current Battery Service state:
  AC powered: false
  USB powered: true
  Max charging voltage: 5000000
  status: 2
  health: 2
  present: true
  level: {percent}
  scale: 100
  voltage: 4101
  temperature: {tenths}
  technology: Li-ion
"""

THERMAL = """IsStatusOverride: false
Thermal Status: {status}
Cached temperatures:
\tTemperature{{mValue=58.0, mType=3, mName=skin, mStatus=4}}
HAL Ready: true
Current temperatures from HAL:
\tTemperature{{mValue=71.2, mType=0, mName=CPU7, mStatus=0}}
\tTemperature{{mValue=4101.0, mType=6, mName=vbat, mStatus=0}}
\tTemperature{{mValue={skin_c:.1f}, mType=3, mName=skin, mStatus={status}}}
Current cooling devices from HAL:
\tCoolingDevice{{mValue=0, mType=2, mName=cpufreq-cpu0}}
\tCoolingDevice{{mValue=255, mType=3, mName=gpu}}
Temperature static thresholds from HAL:
\tTemperatureThreshold{{mType=3, mName=skin, mHotThrottlingThresholds=[NaN, 39.0, 43.0, 45.0]}}
"""


class Phone:
    """What one virtual device's services say. It starts healthy, and can be changed at any time."""

    def __init__(self, rack, index=0):
        self.rack = rack
        self.device = rack.devices[index]
        self.link = Link(rack.adb_port, self.device.serial)
        self.folder = self.device.disk / "android"
        self.reset()

    def reset(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        (self.folder / "logcat").mkdir(parents=True)
        for name in ("calls", "logcat/main", "logcat/system", "logcat/crash", "logcat/kernel"):
            self.write(name, "")
        self.write("vkjson", json.dumps(VKJSON))
        self.set_properties({})
        self.set_battery()
        self.set_thermal()

    def write(self, name, text):
        draft = self.folder / "draft"
        draft.write_text(text)
        draft.replace(self.folder / name)

    def set_properties(self, changes):
        self.write(
            "getprop", "".join(f"[{key}]: [{value}]\n" for key, value in (PROPERTIES | changes).items())
        )

    def set_battery(self, percent=80, temperature_c=28.0):
        self.write("battery", BATTERY.format(percent=percent, tenths=round(temperature_c * 10)))

    def set_thermal(self, status=0, skin_c=27.0):
        self.write("thermalservice", THERMAL.format(status=status, skin_c=skin_c))

    def log(self, message, *, buffer="main", pid=1, priority="I", tag="test"):
        now = datetime.now(UTC).strftime("%m-%d %H:%M:%S.%f")[:-3]
        with (self.folder / "logcat" / buffer).open("a") as file:
            print(f"{now} {pid:5} {pid:5} {priority} {tag:8}: {message}", file=file)

    def calls(self):
        """Each `cmd gpu vkjson` and `reboot` so far."""
        return (self.folder / "calls").read_text().splitlines()


@contextmanager
def virtual_phone(home):
    with virtual_devices({"swiftshader": 1}, home, overlay=PROGRAMS) as rack:
        yield Phone(rack)

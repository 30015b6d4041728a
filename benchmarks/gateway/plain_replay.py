"""The baseline for `replay`: python -m benchmarks.gateway.plain_replay NETWORK LOG"""

import sys

import can

from benchmarks.gateway.plain_model import PlainSensor

if __name__ == "__main__":
    sensor = PlainSensor(sys.argv[1])
    for message in can.CanutilsLogReader(sys.argv[2]):
        sensor.take(message.arbitration_id, message.data)
    print(sensor.soot_g)

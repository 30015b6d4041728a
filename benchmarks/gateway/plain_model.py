"""The baseline's core, which uses nothing of ours: cantools, deques and a 16-unit step for each sample."""

import math
import os
from collections import deque

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cantools
import numpy as np
import onnxruntime as ort

REFERENCE_NM = 2457  # configured, so that the baseline need not follow multi-packet transfers
EEC1 = 0xF004
PERIOD_S = 0.01
INPUT_LAGS, OUTPUT_LAGS = 3, 2
DATABASE = cantools.database.load_string("""VERSION ""
BU_: ECU
BO_ 2364539904 EEC1: 8 ECU
 SG_ fraction : 4|4@1+ (0.125,0) [0|0.875] "%" ECU
 SG_ torque_pct : 16|8@1+ (1,-125) [-125|125] "%" ECU
 SG_ speed_rpm : 24|16@1+ (0.125,0) [0|8031.875] "rpm" ECU
BO_ 2566840064 EEC3: 8 ECU
 SG_ friction_pct : 0|8@1+ (1,-125) [-125|125] "%" ECU
 SG_ exhaust_flow_kg_h : 40|16@1+ (0.2,0) [0|12851] "kg/h" ECU
BO_ 2566749952 DPF1S: 8 ECU
 SG_ ecu_soot_pct : 0|8@1+ (1,0) [0|250] "%" ECU
BO_ 2566750208 DPFC1: 8 ECU
 SG_ regen_active : 10|2@1+ (1,0) [0|2] "" ECU
BO_ 2566726656 A1DOC: 8 ECU
 SG_ filter_temp_c : 16|16@1+ (0.03125,-273) [-273|1735] "C" ECU
BO_ 2566764032 AT1IMG: 8 ECU
 SG_ filter_dp_kpa : 32|16@1+ (0.1,0) [0|6425.5] "kPa" ECU
""")
MESSAGES = {message.frame_id >> 8 & 0x3FFFF: message for message in DATABASE.messages}
HIGHEST = {signal.name: signal.maximum for message in DATABASE.messages for signal in message.signals}


class PlainSensor:
    def __init__(self, network_path: str) -> None:
        """The file comes from `plain_network.write_network`."""
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1  # by default, idle workers spin
        self.session = ort.InferenceSession(network_path, options)
        self.inputs = deque([0.0] * 2 * INPUT_LAGS, maxlen=2 * INPUT_LAGS)
        self.outputs = deque([0.0] * OUTPUT_LAGS, maxlen=OUTPUT_LAGS)
        self.signals = {"friction_pct": 0.0, "exhaust_flow_kg_h": 0.0}
        self.soot_g = self.rate_g_s = self.opacity_pct = 0.0

    def take(self, can_id: int, data: bytes) -> bool:
        """True if the frame made a sample."""
        pgn = can_id >> 8 & 0x3FFFF
        if (message := MESSAGES.get(pgn)) is None or len(data) != 8:
            return False
        valid = {name: value for name, value in message.decode(data).items() if value <= HIGHEST[name]}
        self.signals.update(valid)
        if pgn != EEC1 or "speed_rpm" not in valid or "torque_pct" not in valid:
            return False
        net_pct = valid["torque_pct"] + valid.get("fraction", 0) - self.signals["friction_pct"]
        self.step(valid["speed_rpm"], net_pct * REFERENCE_NM / 100)
        return True

    def step(self, speed_rpm: float, torque_nm: float) -> None:
        self.inputs.extend((speed_rpm, torque_nm))
        regressors = np.array([[*self.inputs, *self.outputs]], np.float32)
        self.opacity_pct = self.session.run(None, {"x": regressors})[0].item()
        self.outputs.append(self.opacity_pct)
        g_m3 = -math.log(1 - self.opacity_pct / 100) / 0.430 / 7.5
        self.rate_g_s = g_m3 * self.signals["exhaust_flow_kg_h"] / 3600 / 0.946
        self.soot_g += self.rate_g_s * PERIOD_S

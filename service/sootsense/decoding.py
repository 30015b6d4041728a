"""Builds the decoder from `[can]`. It is apart from `assembly`, so that `probe` loads no model runtime."""

from sootsense.config import CanSettings
from sootsense.files.dbc import read_fields
from sootsense.signals.decoder import Decoder


def build_decoder(can: CanSettings, live: bool = False, units: dict[str, str] | None = None) -> Decoder:
    mapped = read_fields(can.dbc_paths, can.signals, units or {}) if can.signals else []
    return Decoder(mapped, can.j1939, can.senders, None if live else can.log_channel)

"""The two screens of `watch`. What is not live is never shown as if it were current."""

from collections import Counter
from collections.abc import Mapping
from typing import Final

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from sootsense.daemon.mqtt.subscriber import MAX_ENGINES, Heard, Link, Subscriber
from sootsense.dpf.interval import Engine
from sootsense.dpf.status import Level, Quality, level_in_words
from sootsense.messages import EventMessage, Regeneration
from sootsense.signals.fault_codes import MAX_CODES

LEVEL_STYLES: Final = {
    Level.UNKNOWN: "magenta",
    Level.OK: "green",
    Level.ADVISED: "yellow",
    Level.REQUIRED: "dark_orange",
    Level.URGENT: "bold red",
    Level.SERVICE: "bold white on red",
}
# Link: its style, its meaning, and its place in the fleet. Engines with an alarm come before all of them.
LINKS: Final = {
    Link.GARBLED: ("bold red", "its status cannot be read", 1),
    Link.LOST: ("bold red", "no status has come in time", 1),
    Link.OFFLINE: ("red", "the sensor is gone", 1),
    Link.LIVE: ("green", "", 2),
    Link.WAITING: ("yellow", "no live status yet", 3),
    Link.PARKED: ("dim", "the engine was last seen stopped", 4),
}


def plain(text: object, style: str = "", longest: int = 400) -> Text:
    """Text with no markup or terminal codes, since anyone on the broker may have written it."""
    return Text.assemble(("".join(c if c.isprintable() else "?" for c in str(text)[:longest]), style))


def fleet_view(subscriber: Subscriber, now_s: float, height: int | None) -> RenderableType:
    """The engines that need a person come first, then the fullest."""
    engines = sorted(subscriber.engines.items(), key=lambda item: (*_urgency(item[1], now_s), item[0]))
    counts = Counter[str]()
    for _, heard in engines:
        counts[heard.link(now_s)] += 1
        if status := heard.current(now_s):
            counts.update({"with an alarm": status.alarm, "requesting": status.request})
    heading = _heading(subscriber, "Fleet")
    if not engines:
        return Group(heading, Text("No engine heard yet. Is `sootsense run` publishing to this broker?"))

    shown = engines if height is None or len(engines) <= height - 4 else engines[: max(height - 5, 1)]
    names = [plain(engine_id, longest=64) for engine_id, _ in shown]
    width = max(len("Engine"), *(name.cell_len for name in names)) + 1
    tally = ", ".join(f"{count} {name}" for name, count in counts.most_common() if count)
    lines = [
        heading,
        Text(tally + f" (only the first {MAX_ENGINES} are followed)" * subscriber.overflowed),
        Text(),
        Text(f"{'Engine':{width}}{'Link':8}{'Level':9}{'Load':>4}{'Due in':>8}  Notes", "bold"),
    ]
    for name, (_, heard) in zip(names, shown, strict=True):
        name.align("left", width)
        lines.append(name + _fleet_row(heard, now_s))
    if hidden := len(engines) - len(shown):
        lines.append(Text(f"and {hidden} more; --once lists them all", "dim"))
    return Text("\n", no_wrap=height is not None, overflow="ellipsis").join(lines)


def _urgency(heard: Heard, now_s: float) -> tuple[int, float]:
    status = heard.current(now_s)
    place = 0 if status and status.alarm else LINKS[heard.link(now_s)][2]
    return place, -(status.load_ratio or 0) if status else 0


def _fleet_row(heard: Heard, now_s: float) -> Text:
    link, status = heard.link(now_s), heard.current(now_s)
    row = Text.assemble((f"{link:8}", LINKS[link][0]))
    if status is None:
        return row + plain(_why_not_live(heard, link), "dim")
    load = "" if status.load_ratio is None else f"{status.load_ratio:.0%}"
    due_h = status.forecast and status.forecast.hours_to_required
    due = f"{due_h:.1f} h" if due_h else ""
    notes = (
        (status.alarm, f"ALARM: {status.reason}", "bold red"),
        (status.request, "request", "bold dark_orange"),
        (status.regenerating, "regenerating", "dark_orange"),
        (status.regeneration_pending, "pending", "yellow"),
        (status.inhibited, "inhibited", "yellow"),
        (bool(status.lamps), ", ".join(map(str, status.lamps)), "yellow"),
        (
            bool(status.fault_codes),
            ", ".join(f"SPN {c.spn} FMI {c.fmi}" for c in status.fault_codes),
            "yellow",
        ),
        (status.engine is not Engine.RUNNING, f"engine {status.engine.value}", "dim"),
        (status.quality is not Quality.GOOD, f"{status.quality} quality", "yellow"),
        (not status.calibrated, "not calibrated", "dim"),
    )
    row += Text.assemble((status.level, LEVEL_STYLES[status.level]), load.rjust(13 - len(status.level)))
    return (
        row + f"{due:>8}  " + Text(", ").join(plain(words, style) for holds, words, style in notes if holds)
    )


def engine_view(subscriber: Subscriber, engine_id: str, now_s: float, height: int | None) -> RenderableType:
    heard = subscriber.engines[engine_id]
    link, status, telemetry = heard.link(now_s), heard.current(now_s), heard.current_telemetry(now_s)
    age = "" if heard.status_s is None else f"; last heard {now_s - heard.status_s:.0f} s ago"
    about = f"the engine is {status.engine.value}" if status else _why_not_live(heard, link)
    facts: dict[str, RenderableType] = {
        "Link": Text.assemble((link, LINKS[link][0]), plain(f": {about}{age}"))
    }
    if status:
        facts |= _status_facts(status)
    if telemetry:
        if telemetry.soot_rate_g_h is not None:
            facts["Soot rate"] = f"{telemetry.soot_rate_g_h:.3g} g/h"
        facts["Models"] = _values(telemetry.outputs)
        facts["Signals"] = _values(telemetry.signals)
    if heard.events:
        facts["Events"] = Group(*map(_event_line, list(reversed(heard.events))[: height or None]))

    table = Table.grid(Column(style="bold", no_wrap=True), Column(ratio=1), padding=(0, 2), expand=True)
    for name, fact in facts.items():
        table.add_row(name, fact)
    return Group(_heading(subscriber, engine_id), "", table)


def _status_facts(status: Regeneration) -> dict[str, RenderableType]:
    style = LEVEL_STYLES[status.level]
    facts: dict[str, RenderableType] = {
        "Level": Text.assemble(
            (status.level, style),
            plain(level_in_words(status.level, status.reason).removeprefix(status.level)),
        ),
        "Request": Text.assemble(
            ("REGENERATE NOW", "bold dark_orange") if status.request else "none",
            ", regenerating" * status.regenerating,
            ", a regeneration is pending" * status.regeneration_pending,
            ", inhibited" * status.inhibited,
        ),
        "Alarm": Text("YES", "bold white on red") if status.alarm else "no",
    }
    if (ratio := status.load_ratio) is not None:
        cells = "".join("█" if ratio > (cell + 0.5) / 20 else "░" for cell in range(30))
        doubt = f" ± {status.uncertainty_g:.1f}" if status.uncertainty_g else ""
        grams = "" if status.soot_g is None else f", {status.soot_g:.1f}{doubt} g"
        facts["Load"] = Text.assemble(
            (cells[:20], style), "│", (cells[20:], style), f" {ratio:.0%} of the limit{grams}"
        )
    if (forecast := status.forecast) and forecast.hours_to_required:
        low, high = forecast.hours_to_required_low, forecast.hours_to_required_high
        spread = "" if low is None or high is None else f" ({low:.1f} to {high:.1f})"
        facts["Due in"] = f"{forecast.hours_to_required:.1f} engine hours{spread}"
    if (hours := status.hours_since_regeneration) is not None and status.last_outcome:
        facts["Last burn"] = plain(f"{status.last_outcome}; {hours:.1f} engine hours since a full one")
    notes = [status.quality, *["not calibrated"] * (not status.calibrated), *status.faults]
    facts["Quality"] = plain(", ".join(notes))
    if status.lamps:
        facts["Lamps"] = plain("; ".join(map(str, status.lamps)), "yellow")
    if status.fault_codes:
        facts["Fault codes"] = Group(*(plain(code, "yellow") for code in status.fault_codes[:MAX_CODES]))
    return facts


def _heading(subscriber: Subscriber, title: str) -> Text:
    heading = Text.assemble(plain(title, "bold"), plain(f" at {subscriber.broker.address}", "dim"))
    if not subscriber.connected.is_set():
        heading += plain(
            f"  no broker: {subscriber.problem}" if subscriber.problem else "  connecting", "bold red"
        )
    heading.no_wrap, heading.overflow = True, "ellipsis"
    return heading


def _why_not_live(heard: Heard, link: Link) -> str:
    status = heard.status
    if status and link is Link.OFFLINE:
        return status.reason
    was = f"was at {status.load_ratio:.0%}; " if status and status.load_ratio is not None else ""
    return was + LINKS[link][1]


def _values(values: Mapping[str, float | None]) -> Table:
    cells = [
        cell
        for name, value in sorted(values.items())[:64]
        for cell in (plain(name, "dim", 64), "–" if value is None else f"{round(value, 3):.5g}")
    ]
    table = Table.grid(*(Column(justify=side) for side in ("left", "right") * 2), padding=(0, 2))
    for start in range(0, len(cells), 4):
        table.add_row(*cells[start : start + 4])
    return table


def _event_line(event: EventMessage) -> Text:
    details = (
        f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in (event.model_extra or {}).items()
        if isinstance(value, str | int | float)
    )
    line = Text.assemble(f"{event.time:%H:%M:%S} ", plain(event.type), " ", plain(" ".join(details), "dim"))
    line.no_wrap, line.overflow = True, "ellipsis"
    return line

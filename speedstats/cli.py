"""The `speedstats` command."""

from pkgutil import resolve_name

import click

import ingest.jobs.command_line
from speedstats.history.background import judging_meanwhile
from speedstats.launch import dashboard, demo

# Where each of the other commands is. Their libraries are slow to load, so only the one in use is imported.
_LAZY_COMMANDS = {
    "measure": "speedstats.experiments.measuring:measure_command",
    "bisect": "speedstats.experiments.bisecting:bisect_command",
    "sync": "speedstats.sync.exchange:sync_command",
    "gate": "speedstats.gate.gate_command:gate_command",
    "export": "speedstats.commands:export",
    "report": "speedstats.commands:report",
    "compare": "speedstats.commands:compare_points",
    "note": "speedstats.commands:note",
    "digest": "speedstats.commands:digest",
    "snapshot": "speedstats.commands:snapshot",
}


class _Commands(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _LAZY_COMMANDS:
            self.add_command(resolve_name(_LAZY_COMMANDS[cmd_name]))
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list({**self.commands, **_LAZY_COMMANDS})


@click.group(
    cls=_Commands,
    commands=[dashboard, demo, *ingest.jobs.command_line.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "obj": judging_meanwhile},
)
@click.version_option(package_name="speedstats")
def main() -> None:
    """Performance history, verdicts and culprits from your benchmark figures.

    Start with `speedstats dashboard`, which shows a real sample, or with `speedstats measure` in a clone.
    """
